#pragma once

// Python's arrays as tensors, and back.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>

#include "flowgpu/error.hpp"
#include "flowgpu/tensor.hpp"

namespace flowgpu::python {

namespace nb = nanobind;

/// Keeps the memory of an argument alive. None gives an undefined tensor.
class Argument {
public:
    explicit Argument(nb::handle object) {
        if (object.is_none()) return;
        if (!nb::try_cast(object, array_, false) || !is_real()) {
            const auto numpy = nb::module_::import_("numpy");
            const nb::object numbers = numpy.attr("asarray")(object);
            array_ = nb::cast<Array>(
                numbers.attr("astype")("float64", nb::arg("casting") = "same_kind"));
        }
        Shape shape;
        Shape strides;
        for (std::size_t i = 0; i < array_.ndim(); ++i) {
            shape.push_back(static_cast<std::int64_t>(array_.shape(i)));
            strides.push_back(array_.stride(i));
        }
        const DType dtype = array_.dtype() == nb::dtype<float>() ? DType::float32 : DType::float64;
        view_ = Tensor::view(array_.data(), dtype, shape, device(), strides);
    }

    [[nodiscard]] const Tensor& view() const { return view_; }
    [[nodiscard]] bool on_gpu() const { return view_.device().kind() == Device::Kind::cuda; }
    /// A copy only if the precision or the device differs.
    [[nodiscard]] Tensor as(DType dtype, const Device& device) const {
        return view_.defined() ? view_.to(dtype).to(device) : view_;
    }

private:
    using Array = nb::ndarray<nb::ro>;

    [[nodiscard]] bool is_real() const {
        return array_.dtype() == nb::dtype<float>() || array_.dtype() == nb::dtype<double>();
    }

    [[nodiscard]] Device device() const {
        const int type = array_.device_type();
        if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return {};
        if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value)
            return Device::cuda(array_.device_id());
        throw ArgumentError("an array must be on the CPU or on a CUDA device");
    }

    Array array_;
    Tensor view_;
};

/// Hands over the memory: to NumPy on the host, and to an object with __dlpack__ on a GPU.
inline nb::object to_python(const Tensor& tensor) {
    const nb::capsule owner(new Tensor(tensor),
                            [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
    std::array<std::size_t, Shape::max_rank> shape{};
    std::array<std::int64_t, Shape::max_rank> strides{};
    std::ranges::copy(tensor.shape(), shape.begin());
    std::ranges::copy(tensor.strides(), strides.begin());
    const auto dtype = tensor.dtype() == DType::float32 ? nb::dtype<float>() : nb::dtype<double>();
    const auto wrap = [&]<class Framework>(Framework, int device) -> nb::object {
        return nb::ndarray<Framework>(tensor.mutable_bytes(), tensor.rank(), shape.data(), owner,
                                      strides.data(), dtype, device, tensor.device().index())
            .cast();
    };
    return tensor.device().kind() == Device::Kind::cpu
               ? wrap(nb::numpy{}, nb::device::cpu::value)
               : wrap(nb::array_api{}, nb::device::cuda::value);
}

}  // namespace flowgpu::python
