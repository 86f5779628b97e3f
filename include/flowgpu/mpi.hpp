#pragma once

// Training and sampling over MPI. It is all in this header, so the library itself is tied to no
// MPI.

#include <mpi.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include <cstdio>

#include "flowgpu/error.hpp"
#include "flowgpu/mpi.h"
#include "flowgpu/train.hpp"

namespace flowgpu {

/// The caller's communicator, which must outlive this. Only the thread that calls `fit` calls MPI.
class MpiCommunicator final : public Communicator {
public:
    explicit MpiCommunicator(MPI_Comm communicator = MPI_COMM_WORLD)
        : communicator_(communicator), ranks_(flowgpu_mpi_ranks(communicator)) {}

    [[nodiscard]] int rank() const override { return ranks_.rank; }
    [[nodiscard]] int size() const override { return ranks_.size; }

    /// Device memory goes to MPI as it is if that says it is CUDA-aware, and else through the host.
    void all_reduce(const Tensor& values) const override {
        const Tensor buffer = is_cuda_aware() ? values : values.to(Device::cpu());
        buffer.device().synchronize();
        if (flowgpu_mpi_all_reduce(buffer.mutable_bytes(), buffer.size(),
                                   static_cast<int>(size_of(buffer.dtype())),
                                   ranks_.handle) != MPI_SUCCESS) {
            throw Error("MPI_Allreduce failed");
        }
        if (buffer.bytes() != values.bytes()) values.copy_from(buffer);
    }

    /// Deals out a machine's GPUs among its ranks, or gives the CPU if it has none. All ranks call
    /// it.
    [[nodiscard]] Device local_device() const {
        MPI_Comm machine = MPI_COMM_NULL;
        MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, rank(), MPI_INFO_NULL, &machine);
        const int local_rank = flowgpu_mpi_ranks(machine).rank;
        MPI_Comm_free(&machine);
        const std::vector<Device> devices = Device::all();
        return devices.size() == 1 ? devices[0] : devices[1 + local_rank % (devices.size() - 1)];
    }

    /// Runs `body`. If it throws on any rank, prints that rank's message and ends all of them with
    /// `status`, since the others would wait for it forever.
    template <class Body>
    auto abort_on_error(Body body, int status = 2) const {
        try {
            return body();
        } catch (const std::exception& error) {
            std::fprintf(stderr, "flowgpu: rank %d: %s\n", rank(), error.what());
            MPI_Abort(communicator_, status);
            throw;
        }
    }

private:
    static bool is_cuda_aware() {
#ifdef MPIX_CUDA_AWARE_SUPPORT
        return MPIX_Query_cuda_support() == 1;
#else
        return false;
#endif
    }

    MPI_Comm communicator_;
    flowgpu_ranks ranks_;
};

}  // namespace flowgpu
