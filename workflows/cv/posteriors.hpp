#pragma once

// `esr cv --posterior`: the samples of `esr mcmc` as one more model of a cross-validation.

#include "engine/cv/posterior.hpp"
#include "workflows/cv/plan.hpp"

namespace esr::workflows::inline cv {

struct PosteriorPlan {
    PosteriorSamples sampled;
    SampledModel source;
    std::string label;
    std::vector<std::uint8_t> left;  ///< [sequence][column]: 1 for the cells to compute.
};

/// Each distinct posterior once, with no label or cells yet. Throws `InputError` for one of another
/// alignment, or with too few samples, and where memory is short.
std::vector<PosteriorPlan> read_posteriors(const Context& context, const std::vector<std::string>& paths,
                                           const Alignment& alignment);

/// Finds their labels and the cells that they lack, and gives the store room for those.
void reserve_posteriors(const Context& context, StoreWriter& store, std::vector<PosteriorPlan>& plans,
                        const CvSettings& settings);

/// Weighs the samples for every cell, and then runs chains for the flagged ones. Resumes from the store.
void compute_posterior(const Context& context, StoreWriter& store, const PosteriorPlan& plan);

}  // namespace esr::workflows::inline cv
