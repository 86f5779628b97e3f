// Train on several ranks, and share a large draw among them. Run it with mpirun.

#include <flowgpu/flowgpu.hpp>
#include <flowgpu/mpi.hpp>
#include <iostream>

using namespace flowgpu;

int main(int count, char** words) {
    MPI_Init(&count, &words);
    const MpiCommunicator ranks(MPI_COMM_WORLD);
    const double centre = ranks.abort_on_error([&] {
        // Every rank has the same flow and data, and takes its part of each batch.
        Flow flow = Flow::from_json(R"({"type": "MAF", "features": 4})", {ranks.local_device()});
        fit(flow, {3 + randn({4000, 4}, 1)},
            {.epochs = 5, .batch_size = 512, .communicator = &ranks});

        const Tensor total = sum(sample_share(flow, ranks, 100001).x);
        ranks.all_reduce(total);
        return total.item() / (4 * 100001);
    });
    if (ranks.rank() == 0)
        std::cout << "the draws of " << ranks.size() << " ranks have the mean " << centre << '\n';
    MPI_Finalize();
    return std::abs(centre - 3) < 0.1 ? 0 : 1;
}
