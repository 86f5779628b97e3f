// Compiled once for each instruction set, with FLOWGPU_TARGET naming it.

#include "kernels/cpu/target.hpp"

#include "kernels/cpu/flush_to_zero.hpp"
#include "kernels/cpu/jobs.hpp"
#include "kernels/cpu/row.hpp"
#include "kernels/cpu/tile.hpp"
#include "kernels/ode/solve.hpp"

namespace flowgpu::kernels::inline FLOWGPU_TARGET {
namespace {

template <Tile TileType>
void run_tile(const TileType& tile, const Share& share) {
    const int end = tile.program.op_count;
    if (share.solver != nullptr) {
        const auto run = [&] {
            solve<true>(tile, *share.solver, static_cast<int>(share.end - share.begin));
        };
        return share.backward < end ? flushing_to_zero(run) : run();
    }
    const auto run = [&](Section section) { interpret<Repertoire{true, true}>(tile, section); };
    const bool warm = tile.first > share.begin && tile.rows == share.tile_rows;
    run({warm ? tile.program.prologue : 0, share.backward});
    if (share.backward < end) flushing_to_zero([&] { run({share.backward, end}); });
}

template <Real T>
void run_share(const ProgramView& program, const Launch& launch, const Share& share) {
    const int half = (share.tile_rows + 1) / 2;
    // A solver takes its whole share through one tile.
    const std::int64_t step = share.solver != nullptr ? share.end - share.begin : share.tile_rows;
    for (std::int64_t first = share.begin; first < share.end; first += step) {
        const int valid =
            static_cast<int>(std::min<std::int64_t>(share.end - first, share.tile_rows));
        const int rows = valid <= half ? half : share.tile_rows;
        const TileState<T> state{program,
                                 &launch,
                                 static_cast<T*>(share.scratch),
                                 static_cast<T*>(share.partial_gradients),
                                 first,
                                 valid,
                                 rows};
        rows == 1 ? run_tile(CpuRow<T>{state}, share) : run_tile(CpuTile<T>{state, rows}, share);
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
