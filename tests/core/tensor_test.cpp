#include "tests/support/testing.hpp"

namespace flowgpu::testing {
namespace {

ON_EVERY_BACKEND(Tensors);

TEST_P(Tensors, HoldTheirValuesThroughCopiesAndConversions) {
    const Tensor original = random({7, 3, 5}, 1);
    const Tensor copy = original.clone();
    original.fill(2);
    EXPECT_EQ(original.to_vector(), std::vector<double>(105, 2));
    EXPECT_TRUE(same_bits(copy, random({7, 3, 5}, 1)));
    EXPECT_TRUE(
        same_bits(copy.to(Device::cpu()).to(DType::float32).to(device).to(DType::float64), copy));
}

TEST_P(Tensors, ViewTheCallersMemoryWithStrides) {
    const Tensor memory = tensor({0, 1, 2, 3, 4, 5, 6, 7});
    const Tensor transposed = Tensor::view(memory.bytes(), dtype, {3, 2}, device, {1, 4});
    EXPECT_FALSE(transposed.is_contiguous());
    EXPECT_EQ(transposed.to_vector(), (std::vector<double>{0, 4, 1, 5, 2, 6}));
    transposed.copy_from(Tensor::from({10, 11, 12, 13, 14, 15}, {3, 2}));
    EXPECT_EQ(memory.to_vector(), (std::vector<double>{10, 12, 14, 3, 11, 13, 15, 7}));
}

TEST_P(Tensors, CopyLargeStridedViews) {
    const Tensor memory = random({5 * 37 * 11}, 1);
    const std::vector<double> values = memory.to_vector();
    std::vector<double> expected;
    for (int i = 0; i < 11 * 5 * 37; ++i)
        expected.push_back(values[i / (5 * 37) + i / 37 % 5 * 37 * 11 + i % 37 * 11]);
    EXPECT_EQ(Tensor::view(memory.bytes(), dtype, {11, 5, 37}, device, {1, 407, 11}).to_vector(),
              expected);
}

TEST_P(Tensors, WorkOnAStreamOfTheirOwn) {
    const Stream stream(device);
    const Tensor moved = tensor({1, 2, 3}).to(stream.device());
    EXPECT_EQ(moved.device().stream(), stream.device().stream());
    EXPECT_EQ(moved.clone().to_vector(), (std::vector<double>{1, 2, 3}));
}

TEST_P(Tensors, ReportMisuse) {
    EXPECT_ERROR(ShapeError, Tensor::empty({2, -1}, dtype, device), "negative");
    EXPECT_ERROR(ShapeError, Tensor::empty({1LL << 40, 1LL << 40}, dtype, device), "too many");
    EXPECT_ERROR(ShapeError, tensor({1, 2, 3}, {2, 2}), "do not fill");
    EXPECT_ERROR(ShapeError, tensor({1, 2}).item(), "(2)");
    EXPECT_ERROR(ArgumentError, Tensor().to_vector(), "undefined");
    EXPECT_ERROR(ArgumentError, tensor({1}).to(DType::float32).data<double>(), "float32");
    EXPECT_ERROR(MemoryError, Tensor::empty({1LL << 50}, dtype, device), "allocate");
}

TEST(Devices, AreParsedByName) {
    EXPECT_EQ(Device::parse("cpu").name(), "cpu");
    EXPECT_EQ(Device::parse("auto").name(),
              Device::all().size() > 1 ? Device::all()[1].name() : "cpu");
    EXPECT_ERROR(ArgumentError, Device::parse("gpu"), "auto, cpu, cuda");
    EXPECT_ERROR(DeviceError, Device::parse("cuda:999"), "cuda");
}

}  // namespace
}  // namespace flowgpu::testing
