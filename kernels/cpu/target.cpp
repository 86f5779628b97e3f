// Compiled once for each instruction set, with FLOWGPU_TARGET naming it.

#include "kernels/cpu/target.hpp"

#include "kernels/cpu/jobs.hpp"
#include "kernels/cpu/tile.hpp"
#include "kernels/ode/solve.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {
namespace {

template <Real T>
void run_share(const ProgramView& program, const Launch& launch, const Share& share) {
    const int granule = (share.tile_rows + 1) / 2;
    const auto tile_from = [&](std::int64_t first) {
        const int valid = share.end - first < share.tile_rows ? static_cast<int>(share.end - first)
                                                              : share.tile_rows;
        const int rows = valid <= granule ? granule : share.tile_rows;
        return CpuTile<T>{{program, &launch, static_cast<T*>(share.scratch),
                           static_cast<T*>(share.partial_gradients), first, valid, rows},
                          rows};
    };
    if (share.solver != nullptr)
        return solve<true>(tile_from(share.begin), *share.solver,
                           static_cast<int>(share.end - share.begin));
    for (std::int64_t first = share.begin; first < share.end; first += share.tile_rows) {
        const CpuTile<T> tile = tile_from(first);
        const bool warm = first > share.begin && tile.rows == share.tile_rows;
        interpret<Repertoire{true, true}>(tile, {warm ? program.prologue : 0, program.op_count});
    }
}

void run(DType dtype, const ProgramView& program, const Launch& launch, const Share& share) {
    with_type(dtype, [&]<class T>() { run_share<T>(program, launch, share); });
}

void perform_job(DType dtype, const Job& job, int threads) {
    with_type(dtype, [&]<class T>() {
        std::visit([&](const auto& chosen) { perform_on_cpu<T>(chosen, threads); }, job);
    });
}

}  // namespace
}  // namespace flowgpu::kernels::inline FLOWGPU_TARGET

namespace flowgpu::kernels {

extern const CpuTarget FLOWGPU_TARGET_TABLE;
const CpuTarget FLOWGPU_TARGET_TABLE{
    FLOWGPU_TARGET_NAME, Vector<float>::width * 4, block_outputs, row_vectors, run, perform_job};

}  // namespace flowgpu::kernels
