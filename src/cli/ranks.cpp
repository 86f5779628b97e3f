#include <cstdlib>

#include "src/cli/commands.hpp"

#ifdef FLOWGPU_WITH_MPI
#include "flowgpu/mpi.hpp"
#endif

namespace flowgpu::cli {

int run_on_ranks(Command command, const Arguments& arguments) {
    // Starting MPI takes a while, so it is done only under a launcher.
    const bool launched =
        std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"},
                            [](const char* name) { return std::getenv(name) != nullptr; });
    if (!launched) return command(arguments);
#ifdef FLOWGPU_WITH_MPI
    int threading = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
    const MpiCommunicator ranks;
    const int status = ranks.abort_on_error(
        [&] {
            Arguments own = arguments;
            own.ranks = &ranks;
            own.local_device = ranks.local_device();
            return command(own);
        },
        bad_call);
    MPI_Finalize();
    return status;
#else
    const char* const size =
        std::getenv(std::getenv("PMI_SIZE") != nullptr ? "PMI_SIZE" : "OMPI_COMM_WORLD_SIZE");
    if (size != nullptr && std::string_view(size) != "1")
        throw ArgumentError(
            "this flowgpu was built without MPI, so it cannot run on several ranks");
    return command(arguments);
#endif
}

}  // namespace flowgpu::cli
