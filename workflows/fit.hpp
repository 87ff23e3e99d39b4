#pragma once

#include "engine/reconstruct/profile_chain.hpp"
#include "engine/search/search.hpp"
#include "workflows/inputs.hpp"
#include "workflows/kept_fits.hpp"

namespace esr::workflows {

struct FitOptions {
    Output output;  ///< With a path, PREFIX.treefile and any PREFIX.parttrees are written, and a search can
                    ///< resume.
    SearchSettings search;
};

/// The maximum-likelihood fit of the one model. Without a tree it searches for one.
Fit fit(const Context& context, const Inputs& inputs, const FitOptions& options = {});

/// `fit_model`, with its iterations reported under the heading `doing`.
Fit reported_fit(const Context& context, const std::string& doing, const Problem& problem,
                 const FitCheckpoint& checkpoint = {}, Fitter fitter = fit_model);

/// What the likely mistakes of a fit's ancestors are judged by. The problem has the fit's values and its
/// rooted tree.
ProfilePosterior judge_ancestors(const Context& context, const Problem& rooted,
                                 const FitCheckpoint& checkpoint = {});

/// One fit, with its progress and a warning if it does not converge.
Fit fit_with_progress(const Context& context, const Problem& problem);

}  // namespace esr::workflows
