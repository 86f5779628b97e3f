#pragma once

// Training and sampling over MPI. It is all in this header, so the library itself is tied to no
// MPI.

#include <mpi.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include <cstdio>

#include "flowgpu/callback_communicator.hpp"
#include "flowgpu/mpi.h"

namespace flowgpu {

/// The caller's communicator, which must outlive this. Only the thread that calls `fit` calls MPI.
/// Device memory goes to MPI as it is if that says it is CUDA-aware.
class MpiCommunicator final : public CallbackCommunicator {
public:
    explicit MpiCommunicator(MPI_Comm communicator = MPI_COMM_WORLD)
        : CallbackCommunicator(flowgpu_mpi_ranks(communicator), is_cuda_aware()),
          communicator_(communicator) {}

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
};

}  // namespace flowgpu
