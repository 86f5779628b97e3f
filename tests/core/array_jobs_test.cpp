// Tensor operations on sizes, addresses and strides that do and do not suit wide accesses.

#include <algorithm>
#include <random>

#include "src/autodiff/recording.hpp"
#include "src/core/tensor_access.hpp"
#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

using kernels::Function;
using Kind = kernels::Reduce::Kind;

/// A view, with the memory around it.
struct Window {
    Tensor memory;
    Tensor view;
    std::vector<std::int64_t> places;  ///< of the view's elements in the memory

    [[nodiscard]] std::vector<double> values() const {
        const std::vector<double> all = memory.to_vector();
        std::vector<double> chosen(places.size());
        std::ranges::transform(places, chosen.begin(), [&](std::int64_t at) { return all[at]; });
        return chosen;
    }
};

class ArrayJobs : public BackendTest {
protected:
    int below(int bound) { return static_cast<int>(generator_() % bound); }

    /// Of small whole numbers, whose sums and products are exact. Its last element ends the memory
    /// unless there is a `margin`, so that the sanitizers see a read past it.
    Window window(const Shape& shape, const Shape& strides, std::int64_t offset, int margin = 0) {
        std::vector<std::int64_t> places(shape.size(), offset);
        for (std::int64_t i = 0; i < shape.size(); ++i) {
            std::int64_t rest = i;
            for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--])
                places[i] += rest % shape[axis] * strides[axis];
        }
        std::vector<double> values(std::ranges::max(places) + 1 + margin);
        for (double& value : values) value = below(101) - 50;
        const Tensor memory = tensor(values);
        return {memory, detail::TensorAccess::restride(memory, shape, strides, offset), places};
    }

    Window dense_window(const Shape& shape, std::int64_t offset, int margin = 0) {
        return window(shape, detail::row_major_strides(shape), offset, margin);
    }

    /// Dense, or with gaps, transposed axes and, in an input, broadcasts.
    Window any_window(const Shape& shape, bool is_input) {
        Shape strides = shape;
        const bool plain = below(3) == 0;
        const bool transposed = !plain && below(5) == 0;
        std::int64_t stride = plain || below(5) > 0 ? 1 : 2;
        for (int k = 0; k < shape.rank(); ++k) {
            const int axis = transposed ? k : shape.rank() - 1 - k;
            strides[axis] = is_input && !plain && below(3) == 0 ? 0 : stride;
            if (strides[axis] == 0) continue;
            stride = stride * shape[axis] + (plain || below(2) == 0 ? 0 : 1 + below(4));
        }
        return window(shape, strides, below(2) == 0 ? 0 : below(5), is_input ? 0 : 4);
    }

    /// The same numbers, `offset` elements into new memory.
    [[nodiscard]] Tensor moved(const Tensor& x, std::int64_t offset) const {
        Tensor view =
            detail::flat_part(Tensor::empty({offset + x.size()}, dtype, device), offset, x.shape());
        view.copy_from(x);
        return view;
    }

private:
    std::mt19937 generator_{1};
};
INSTANTIATE_TEST_SUITE_P(On, ArrayJobs, ::testing::ValuesIn(all_backends()),
                         ::testing::PrintToStringParamName());

TEST_P(ArrayJobs, MapAnyLayoutsAndWriteNothingElse) {
    const std::vector<Shape> shapes{{1},       {2},       {3},          {4},
                                    {1031},    {7, 3},    {5, 8},       {67, 20},
                                    {6, 1, 2}, {3, 5, 7}, {2, 3, 4, 4}, {2, 3, 2, 3, 2, 5}};
    for (int round = 0; round < 30 * std::ssize(shapes); ++round) {
        const Shape& shape = shapes[round % shapes.size()];
        const Window out = any_window(shape, false);
        const Window a = below(4) == 0 ? out : any_window(shape, true);
        const Window b = any_window(shape, true);
        const Window c = below(4) == 0 ? out : any_window(shape, true);
        const bool b_is_constant = below(4) == 0;
        const std::vector<double> as = a.values();
        const std::vector<double> bs = b.values();
        const std::vector<double> cs = c.values();
        std::vector<double> expected = out.memory.to_vector();
        for (std::int64_t i = 0; i < shape.size(); ++i)
            expected[out.places[i]] = as[i] * (b_is_constant ? 3 : bs[i]) + cs[i];
        detail::map_into(out.view, Function::multiply_add, a.view,
                         b_is_constant ? detail::MapInput(3) : detail::MapInput(b.view), c.view);
        ASSERT_EQ(out.memory.to_vector(), expected) << "round " << round << ", shape " << shape;
    }
}

TEST_P(ArrayJobs, ConvertAtAnyAddress) {
    const DType other = single() ? DType::float64 : DType::float32;
    for (const std::int64_t size : {1, 2, 3, 4, 5, 6, 7, 1029}) {
        for (int offset = 0; offset < 4; ++offset) {
            const Window in = dense_window({size}, offset);
            EXPECT_EQ(in.view.to(other).to_vector(), in.values()) << size << " at " << offset;
        }
    }
}

TEST_P(ArrayJobs, ReduceAnyAxisAtAnyAddress) {
    const std::vector<Shape> shapes{{300, 1, 1}, {300, 3, 1},  {70, 8, 1},   {19, 37, 1},
                                    {3, 640, 1}, {2, 8199, 1}, {1, 4099, 2}, {2, 600, 3},
                                    {3, 70, 8},  {2, 9, 37},   {1, 130, 44}, {90, 2, 12}};
    for (const Shape& shape : shapes) {
        const std::int64_t inner = shape[2];
        for (const int offset : {0, 1 + below(3)}) {
            const Window in = dense_window(shape, offset);
            const std::vector<double> values = in.values();
            std::vector<double> sums(shape[0] * inner);
            std::vector<double> squares(sums.size());
            std::vector<double> largest(sums.size(), -infinity);
            for (std::int64_t i = 0; i < shape.size(); ++i) {
                const std::int64_t result = i / (shape[1] * inner) * inner + i % inner;
                sums[result] += values[i];
                squares[result] += values[i] * values[i];
                largest[result] = std::max(largest[result], values[i] - 100);
            }
            SCOPED_TRACE(message(shape, " at ", offset));
            EXPECT_EQ(detail::reduce(Kind::sum, in.view, 1).to_vector(), sums);
            EXPECT_EQ(detail::reduce(Kind::sum_of_squares, in.view, 1).to_vector(), squares);
            // All are negative, so that padding with zeros would show.
            EXPECT_EQ(detail::reduce(Kind::maximum, moved(in.view - 100, offset), 1).to_vector(),
                      largest);
        }
    }
}

TEST_P(ArrayJobs, SumToTheSameBitsAtAnyAddressAndInAnyBatch) {
    for (const Shape& shape :
         std::vector<Shape>{{9, 7, 1}, {3, 1001, 1}, {3, 150, 5}, {3, 99, 8}}) {
        const Tensor x = exp(random(shape, 1, 5)) * random(shape, 2);
        const Tensor sums = sum(x, 1);
        for (int offset = 1; offset < 4; ++offset)
            EXPECT_TRUE(same_bits(sum(moved(x, offset), 1), sums)) << shape << " at " << offset;
        const Tensor second = detail::flat_part(x, shape[1] * shape[2], {1, shape[1], shape[2]});
        EXPECT_TRUE(same_bits(sum(second, 1), detail::flat_part(sums, shape[2], {1, shape[2]})));
    }
}

TEST_P(ArrayJobs, SumInFloat64AndKeepNaN) {
    for (const std::int64_t inner : {1, 4}) {
        std::vector<double> values(301 * inner, 1);
        values.front() = 0x1p30;
        values[300 * inner] = -0x1p30;
        EXPECT_EQ(sum(tensor(values, {301, inner}), 0).to_vector().front(), 299);
        values[123 * inner] = not_a_number;
        const std::vector<double> largest = max(tensor(values, {301, inner}), 0).to_vector();
        EXPECT_TRUE(std::isnan(largest.front()));
        EXPECT_EQ(std::ranges::count(largest, 1), inner - 1);
    }
}

TEST_P(ArrayJobs, GatherLinesAtAnyAddress) {
    const std::vector<double> order{4, 0, 4, 2};
    const Tensor index = Tensor::from(order, {4}, DType::float64, device);
    for (const std::int64_t inner : {1, 2, 3, 4, 12}) {
        for (int offset = 0; offset < 3; ++offset) {
            const Window whole = dense_window({3, 5, inner}, offset);
            const Window taken = dense_window({3, 4, inner}, offset / 2, 4);
            const std::vector<double> values = whole.values();
            std::vector<double> expected = taken.memory.to_vector();
            for (std::int64_t i = 0; i < taken.view.size(); ++i) {
                const auto line = i / inner / 4 * 5 + static_cast<int>(order[i / inner % 4]);
                expected[taken.places[i]] = values[line * inner + i % inner];
            }
            detail::perform(kernels::Gather{.taken = taken.view.mutable_bytes(),
                                            .whole = whole.view.mutable_bytes(),
                                            .index = index.data<double>(),
                                            .axis = {3, 5, inner},
                                            .count = 4,
                                            .shared_index = true,
                                            .size = taken.view.size()},
                            taken.view);
            EXPECT_EQ(taken.memory.to_vector(), expected) << inner << " at " << offset;
        }
    }
}

// With a constant gradient, each of Adam's steps is the learning rate against its sign.
TEST_P(ArrayJobs, AdamUpdatesItsParametersAtAnyAddressAndNothingElse) {
    for (const std::int64_t size : {1, 4, 7, 1030}) {
        for (int offset = 0; offset < 4; ++offset) {
            const Window parameters = dense_window({size}, offset, 4);
            const Tensor gradient = moved(dense_window({size}, 0).view + 0.5, offset / 2);
            const std::vector<double> slopes = gradient.to_vector();
            std::vector<double> expected = parameters.memory.to_vector();
            for (std::int64_t i = 0; i < size; ++i)
                expected[offset + i] -= std::copysign(2 * 0.25, slopes[i]);
            Adam adam({parameters.view}, {.learning_rate = 0.25});
            adam.step({gradient});
            adam.step({gradient});
            EXPECT_LT(max_error(parameters.memory, expected), 1e-5) << size << " at " << offset;
        }
    }
}

}  // namespace
}  // namespace flowgpu::testing
