#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "flowgpu/flow.hpp"
#include "flowgpu/optimizer.hpp"

#pragma GCC visibility push(default)
namespace flowgpu {

/// Rows to train on, from any device and in either precision.
struct Data {
    Tensor x;        ///< (rows, features)
    Tensor context;  ///< (rows, context), or one row for all
    Tensor weights;  ///< (rows), with a positive sum; all ones if left out
    /// Saved with the model, so that later files are matched by name.
    std::vector<std::string> column_names, context_names;
};

/// Processes that train one flow together. flowgpu/mpi.hpp has the one for MPI.
class Communicator {
public:
    virtual ~Communicator() = default;

    [[nodiscard]] virtual int rank() const = 0;
    [[nodiscard]] virtual int size() const = 0;
    /// Replaces a contiguous tensor with its sum over the ranks, which must be the same bits on
    /// all.
    virtual void all_reduce(const Tensor& values) const = 0;

    /// Throws ArgumentError, naming `what`, unless all ranks give the same text.
    void require_same(const std::string& text, const std::string& what) const;
};

/// A rank's part [first, first + count) of `total` rows. Without ranks, it is all of them.
struct Share {
    std::int64_t first, count;

    Share(std::int64_t total, const Communicator* ranks)
        : first(ranks == nullptr ? 0 : total * ranks->rank() / ranks->size()),
          count(ranks == nullptr ? total : total * (ranks->rank() + 1) / ranks->size() - first) {}
};

/// This rank's share of `total` draws, under a context of one row. In the order of the ranks, the
/// shares are the draws that one rank would make alone.
Samples sample_share(const Flow& flow, const Communicator& ranks, std::int64_t total,
                     const Tensor& context = {}, std::uint64_t seed = 0);

struct TrainReport {
    std::int64_t steps = 0;  ///< tried, skipped ones included
    std::int64_t planned_steps = 0;
    std::int64_t skipped_steps = 0;
    std::int64_t epochs = 0;  ///< completed
    double loss = 0;          ///< the mean over the latest steps
    /// The lowest validation loss, and the epoch, from 1, whose weights had it. 0 for none.
    double best_loss = 0;
    std::int64_t best_epoch = 0;
    bool stopped_early = false;
    bool interrupted = false;
};

struct TrainOptions {
    enum class Loss : std::uint8_t { likelihood, flow_matching };

    std::int64_t epochs = 100;
    /// If not 0, it sets the length instead of `epochs`.
    std::int64_t steps = 0;
    /// Over all ranks together.
    std::int64_t batch_size = 256;
    Loss loss = Loss::likelihood;
    AdamOptions optimizer;
    /// Lets the rate fall along a cosine over the whole run.
    bool cosine = false;
    std::uint64_t seed = 0;

    /// The share of the rows that is held out, unless `validation_data` is given.
    double validation = 0.1;
    std::optional<Data> validation_data;
    /// Stop after this many epochs without a better validation loss; 0 for never. Either way the
    /// flow ends with the best weights.
    std::int64_t patience = 20;
    /// Whether a fresh flow is first given the data's mean and deviation. See docs/training.md.
    bool standardize = true;
    /// This many steps in a row with a non-finite loss or gradient end the run with TrainingError.
    std::int64_t max_skipped = 20;

    /// Where to keep a checkpoint; empty for nowhere. Delete it once the model is saved.
    std::filesystem::path checkpoint;
    double checkpoint_seconds = 30;
    /// Carry on from the checkpoint if there is one. Without this, finding one is an error.
    bool resume = false;

    /// Asked at each step. If it says true, the step ends, a checkpoint is saved, and the run
    /// returns.
    std::function<bool()> interrupt;
    /// Called several times a second, and after each epoch.
    std::function<void(const TrainReport&)> progress;
    /// Every rank passes the same flow, data and options, and takes its share of each batch.
    const Communicator* communicator = nullptr;
};

/// Trains on data, which is kept and shuffled on the flow's device. Throws ArgumentError, naming
/// the row or the column, for a number that is not finite or a column that is constant.
/// The same seed, device and thread count give the same weights to the bit.
TrainReport fit(Flow& flow, const Data& data, const TrainOptions& options = {});

/// Trains for `options.steps` steps on a loss of your own. With several ranks, it is their mean.
TrainReport fit(Flow& flow, const std::function<Tensor(std::int64_t step)>& loss,
                const TrainOptions& options);

}  // namespace flowgpu
#pragma GCC visibility pop
