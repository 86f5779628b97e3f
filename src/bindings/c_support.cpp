#include "src/bindings/c_support.hpp"

#include <array>
#include <cstdio>

#include "kernels/backend.hpp"
#include "kernels/message.hpp"

namespace flowgpu::bindings {
namespace {

/// Of a fixed size, so that reporting a lack of memory needs none.
thread_local std::array<char, 1024> last_error{};

}  // namespace

flowgpu_status report_exception() noexcept {
    try {
        throw;
    } catch (const ArgumentError& error) {
        return flowgpu_fail(FLOWGPU_ARGUMENT_ERROR, error.what());
    } catch (const DefinitionError& error) {
        return flowgpu_fail(FLOWGPU_DEFINITION_ERROR, error.what());
    } catch (const FileError& error) {
        return flowgpu_fail(FLOWGPU_FILE_ERROR, error.what());
    } catch (const DeviceError& error) {
        return flowgpu_fail(FLOWGPU_DEVICE_ERROR, error.what());
    } catch (const TrainingError& error) {
        return flowgpu_fail(FLOWGPU_TRAINING_ERROR, error.what());
    } catch (const MemoryError& error) {
        return flowgpu_fail(FLOWGPU_MEMORY_ERROR, error.what());
    } catch (const std::bad_alloc&) {
        return flowgpu_fail(FLOWGPU_MEMORY_ERROR, "out of memory");
    } catch (const std::exception& error) {
        return flowgpu_fail(FLOWGPU_OTHER_ERROR, error.what());
    } catch (...) {
        return flowgpu_fail(FLOWGPU_OTHER_ERROR, "an unknown exception");
    }
}

Arrays::Arrays(const flowgpu_flow* handle, std::int64_t rows, const flowgpu_call* call)
    : call_(call == nullptr ? flowgpu_call{} : *call),
      flow_(&required(handle, "the flow")->flow),
      device_(flow_->device().on(static_cast<CUstream_st*>(call_.stream))),
      rows_(rows) {
    if (call_.seed == 0 && call_.first_row == 0 && call_.workspace == nullptr) return;
    flow_ = &with_settings_.emplace(
        flow_->with({call_.seed,
                     call_.first_row,
                     {},
                     {static_cast<std::byte*>(call_.workspace), call_.workspace_bytes}}));
}

Tensor Arrays::view(const void* data, const Layout& layout) const {
    if (layout.stride != 0 && layout.stride < layout.shape[1]) {
        throw ArgumentError(message("a stride of ", layout.stride, " is shorter than its rows of ",
                                    layout.shape[1], " numbers"));
    }
    const bool reachable = data == nullptr || device_.kind() == Device::Kind::cpu ||
                           kernels::backend_of(device_).owns(data);
    return Tensor::view(data, flow_->dtype(), layout.shape, reachable ? device_ : Device::cpu(),
                        layout.stride == 0 ? Shape{} : Shape{layout.stride, 1});
}

Tensor Arrays::read(const void* data, const Layout& layout) const {
    Tensor given = data == nullptr && layout.shape.size() > 0 ? Tensor() : view(data, layout);
    if (given.defined() && !given.device().shares_memory_with(device_)) given = given.to(device_);
    return given;
}

Tensor Arrays::write(void* data, const Layout& layout) {
    Tensor given = data == nullptr ? Tensor() : view(data, layout);
    if (given.defined() && !given.device().shares_memory_with(device_)) {
        given = staged_.emplace_back(given, Tensor::empty(layout.shape, flow_->dtype(), device_))
                    .second;
    }
    return given;
}

void Arrays::finish() const {
    for (const auto& [to, from] : staged_) to.copy_from(from);
}

}  // namespace flowgpu::bindings

const char* flowgpu_last_error() { return flowgpu::bindings::last_error.data(); }

flowgpu_status flowgpu_fail(flowgpu_status status, const char* text) {
    std::snprintf(flowgpu::bindings::last_error.data(), flowgpu::bindings::last_error.size(), "%s",
                  text == nullptr ? "" : text);
    return status;
}
