#include "src/cli/canvas.hpp"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#include <stb/stb_easy_font.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "flowgpu/error.hpp"
#include "kernels/message.hpp"

namespace flowgpu::cli {
namespace {

class SvgCanvas final : public Canvas {
public:
    SvgCanvas(int width, int height)
        : body_(message(
              R"(<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="14" width=")",
              width, R"(" height=")", height,
              "\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n")) {}

    void box(Point corner, Point opposite, Colour colour, double opacity) override {
        add("<path d=\"M", corner.x, ' ', corner.y, 'H', opposite.x, 'V', opposite.y, 'H', corner.x,
            "z\" fill=", quoted(colour), " opacity=\"", opacity, "\"/>");
    }

    void line(const std::vector<Point>& points, Colour colour, double thickness) override {
        std::string list;
        for (const Point point : points)
            list += message(std::setprecision(5), point.x, ',', point.y, ' ');
        add("<polyline points=\"", list, R"(" fill="none" stroke=)", quoted(colour),
            " stroke-width=\"", thickness, "\"/>");
    }

    void text(Point at, const std::string& words, Colour colour, Anchor anchor,
              bool upright) override {
        std::string escaped;
        for (const char letter : words) {
            const bool markup = letter == '<' || letter == '>' || letter == '&';
            escaped += markup ? message("&#", static_cast<int>(letter), ';')
                              : std::string(1, letter >= 0 && letter < ' ' ? ' ' : letter);
        }
        add("<text transform=\"translate(", at.x, ' ', at.y, upright ? ") rotate(-90)" : ")",
            R"(" dy="5" fill=)", quoted(colour), " text-anchor=\"",
            std::vector{"start", "middle", "end"}[static_cast<int>(anchor)], "\">", escaped,
            "</text>");
    }

    /// The viewer chooses the font, so these are the widths of a wide one.
    [[nodiscard]] double length_of(const std::string& words) const override {
        double length = 0;
        for (const char letter : words) {
            const auto among = [&](std::string_view set) {
                return set.find(letter) != std::string_view::npos;
            };
            length += among(".,-:il ")  ? 5.2
                      : among("mwMW@%") ? 14
                      : std::isupper(static_cast<unsigned char>(letter)) != 0 || among("+<>=&#")
                          ? 11.8
                          : 9;
        }
        return length;
    }

    [[nodiscard]] std::string encode() const override { return body_ + "</svg>\n"; }

private:
    static std::string quoted(Colour colour) {
        return message("\"#", std::hex, std::setw(6), std::setfill('0'), colour, '"');
    }

    template <class... Parts>
    void add(const Parts&... parts) {
        body_ += message(std::setprecision(5), parts..., '\n');
    }

    std::string body_;
};

class PngCanvas final : public Canvas {
public:
    PngCanvas(int width, int height)
        : width_(width), height_(height), pixels_(std::size_t{3} * width * height, 255) {}

    void box(Point corner, Point opposite, Colour colour, double opacity) override {
        const auto overlap = [](double pixel, double a, double b) {
            return std::max(
                0.0, std::min(pixel + 0.5, std::max(a, b)) - std::max(pixel - 0.5, std::min(a, b)));
        };
        paint(corner, opposite, 1, colour, [&](Point p) {
            return opacity * overlap(p.x, corner.x, opposite.x) *
                   overlap(p.y, corner.y, opposite.y);
        });
    }

    void line(const std::vector<Point>& points, Colour colour, double thickness) override {
        for (std::size_t i = 1; i < points.size(); ++i) {
            const Point a = points[i - 1];
            const Point along{points[i].x - a.x, points[i].y - a.y};
            paint(a, points[i], thickness + 1, colour, [&](Point p) {
                const double t = std::clamp(((p.x - a.x) * along.x + (p.y - a.y) * along.y) /
                                                (along.x * along.x + along.y * along.y + 1e-12),
                                            0.0, 1.0);
                return std::clamp(thickness / 2 + 0.5 -
                                      std::hypot(p.x - a.x - t * along.x, p.y - a.y - t * along.y),
                                  0.0, 1.0);
            });
        }
    }

    /// The font has only ASCII, and draws each letter as a few boxes.
    void text(Point at, const std::string& words, Colour colour, Anchor anchor,
              bool upright) override {
        struct Vertex {
            float x, y, z, colour;
        };
        std::string ascii = in_ascii(words);
        std::vector<Vertex> vertices(64 * ascii.size());
        const int boxes = stb_easy_font_print(0, 0, ascii.data(), nullptr, vertices.data(),
                                              static_cast<int>(vertices.size() * sizeof(Vertex)));
        const double shift = stb_easy_font_width(ascii.data()) * static_cast<int>(anchor) / 2.0;
        const auto place = [&](Vertex vertex) {
            const Point p{(vertex.x - shift) * scale, (vertex.y - 4) * scale};
            return upright ? Point{at.x + p.y, at.y - p.x} : Point{at.x + p.x, at.y + p.y};
        };
        for (int i = 0; i < boxes; ++i)
            box(place(vertices[4 * i]), place(vertices[4 * i + 2]), colour, 1);
    }

    [[nodiscard]] double length_of(const std::string& words) const override {
        return scale * stb_easy_font_width(in_ascii(words).data());
    }

    [[nodiscard]] std::string encode() const override {
        std::string bytes;
        const auto append = [](void* into, void* data, int size) {
            static_cast<std::string*>(into)->append(static_cast<char*>(data), size);
        };
        if (stbi_write_png_to_func(append, &bytes, width_, height_, 3, pixels_.data(),
                                   3 * width_) == 0)
            throw MemoryError("cannot encode the picture");
        return bytes;
    }

private:
    static constexpr double scale = 1.5;  ///< of the font

    static std::string in_ascii(std::string words) {
        std::ranges::replace_if(
            words, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
        return words;
    }

    /// Blends the pixels near the box from a to b, each by `coverage` at its centre.
    template <class Coverage>
    void paint(Point a, Point b, double margin, Colour colour, Coverage coverage) {
        const auto within = [](double position, int size) {
            return static_cast<int>(std::clamp<double>(position, 0, size));
        };
        for (int y = within(std::min(a.y, b.y) - margin, height_);
             y < within(std::max(a.y, b.y) + margin + 1, height_); ++y) {
            for (int x = within(std::min(a.x, b.x) - margin, width_);
                 x < within(std::max(a.x, b.x) + margin + 1, width_); ++x) {
                const double opacity = coverage(Point{x + 0.5, y + 0.5});
                for (int channel = 0; channel < 3; ++channel) {
                    std::uint8_t& value =
                        pixels_[(static_cast<std::size_t>(y) * width_ + x) * 3 + channel];
                    value = static_cast<std::uint8_t>(std::lround(
                        std::lerp(value, (colour >> (16 - 8 * channel)) & 255U, opacity)));
                }
            }
        }
    }

    int width_, height_;
    std::vector<std::uint8_t> pixels_;
};

}  // namespace

std::unique_ptr<Canvas> Canvas::for_file(const std::filesystem::path& path, int width, int height) {
    if (path.extension() == ".png") return std::make_unique<PngCanvas>(width, height);
    if (path.extension() == ".svg") return std::make_unique<SvgCanvas>(width, height);
    throw ArgumentError(path.string() + ": a picture's name must end in .png or .svg");
}

}  // namespace flowgpu::cli
