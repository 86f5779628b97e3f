#pragma once

#include <filesystem>
#include <functional>
#include <limits>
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

/// A loss that does not exist is NaN.
struct TrainReport {
    static constexpr double no_loss = std::numeric_limits<double>::quiet_NaN();

    std::int64_t steps = 0;  ///< tried, skipped ones included
    std::int64_t planned_steps = 0;
    std::int64_t skipped_steps = 0;
    std::int64_t epochs = 0;  ///< completed
    double loss = no_loss;    ///< the mean over the latest steps
    /// The lowest validation loss, and the epoch, from 1, whose weights had it, or 0 for none.
    double best_loss = no_loss;
    std::int64_t best_epoch = 0;
    bool stopped_early = false;
    bool interrupted = false;

    std::int64_t training_rows = 0;
    std::int64_t validation_rows = 0;
    std::int64_t dropped_rows = 0;  ///< for their missing cells
    /// The loss of a plain Gaussian, on the validation rows if there are any, else on the others.
    double gaussian_loss = no_loss;
    /// What was done to which column, for people.
    std::vector<std::string> notes;
};

struct TrainOptions {
    enum class Loss : std::uint8_t { likelihood, flow_matching };

    std::int64_t epochs = 100;
    /// If not 0, it sets the length instead of `epochs`.
    std::int64_t steps = 0;
    /// Over all ranks together. 0 stands for 256 rows, or fewer for a small table.
    std::int64_t batch_size = 0;
    Loss loss = Loss::likelihood;
    AdamOptions optimizer{.learning_rate = 2e-3, .clip_norm = 5};
    /// Lets the rate fall along a cosine over the whole run, or `optimizer.cosine_steps`.
    bool cosine = true;
    std::uint64_t seed = 0;

    /// The share of the rows that is held out, unless `validation_data` is given.
    double validation = 0.1;
    std::optional<Data> validation_data;
    /// Stop after this many epochs without a better validation loss; 0 for never. Either way the
    /// flow ends with the best weights.
    std::int64_t patience = 20;
    /// Whether the flow's margins are first fitted to the data. See docs/training.md.
    bool standardize = true;
    /// This many steps in a row with a non-finite loss or gradient end the run with TrainingError.
    /// So do more than a quarter of all steps.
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

    /// Leaves out the rows that hold NaN, which are otherwise an error.
    bool drop_missing = false;
};

/// A fresh flow for this data. `definition` is a preset's name, such as "NSF", or JSON that may
/// leave out `features` and `context`. Throws DefinitionError.
Flow flow_for(std::string_view definition, const Data& data, const FlowOptions& options = {});

/// Trains on data, which is kept and shuffled on the flow's device. Throws ArgumentError, naming
/// the row or the column, for a number that is not finite or is outside the support, and for a
/// column that is constant or that the flow's precision cannot hold. A run that is refused, or ends
/// in TrainingError, leaves the flow as it was. See FlowOptions::dtype for its precision.
/// The same seed, device and thread count give the same weights to the bit.
TrainReport fit(Flow& flow, const Data& data, const TrainOptions& options = {});

/// Trains for `options.steps` steps on a loss of your own. With several ranks, it is their mean.
TrainReport fit(Flow& flow, const std::function<Tensor(std::int64_t step)>& loss,
                const TrainOptions& options);

}  // namespace flowgpu
#pragma GCC visibility pop
