#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace flowgpu::cli {

struct Point {
    double x, y;  ///< in pixels, from the top left
};

/// 0xRRGGBB.
using Colour = std::uint32_t;

/// A white picture to draw on.
class Canvas {
public:
    enum class Anchor : std::uint8_t { start, middle, end };

    /// PNG or SVG, by the path's extension. Throws ArgumentError for any other.
    static std::unique_ptr<Canvas> for_file(const std::filesystem::path& path, int width,
                                            int height);
    virtual ~Canvas() = default;

    virtual void box(Point corner, Point opposite, Colour colour, double opacity) = 0;
    virtual void line(const std::vector<Point>& points, Colour colour, double thickness) = 0;
    /// `at` is level with the middle of the letters. Upright text reads from bottom to top.
    virtual void text(Point at, const std::string& words, Colour colour, Anchor anchor,
                      bool upright) = 0;
    /// The length of a text in pixels, or more.
    [[nodiscard]] virtual double length_of(const std::string& words) const = 0;
    /// The bytes of the file.
    [[nodiscard]] virtual std::string encode() const = 0;
};

}  // namespace flowgpu::cli
