#pragma once

// Decides what a flow needs before it can learn some data: which margins, and which precision.

#include "src/flows/model.hpp"
#include "src/train/source.hpp"

namespace flowgpu::train {

struct Survey {
    flows::Scalings scalings;
    bool widen = false;              ///< the flow must change to float64
    std::vector<std::string> notes;  ///< on what the scalings do not show
};

/// A fresh flow gets margins for all columns, and a trained one for those that have moved out of
/// its reach. Throws ArgumentError for a column that the flow cannot learn.
Survey survey(const Flow& flow, const Source& source, const flows::Names& names, bool standardize);

/// Gives the flow its margins from the first batch of a run that is fed a step at a time. The
/// batch is the rows of all ranks.
void standardize_by_batch(const Flow& flow, const Data& batch, const Communicator& ranks);

}  // namespace flowgpu::train
