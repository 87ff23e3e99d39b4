#pragma once

#include <map>
#include <mutex>

#include "engine/reconstruct/profile_chain.hpp"
#include "io/store/writer.hpp"
#include "workflows/context.hpp"

namespace esr::workflows {

/// `fit_model` or `fit_standalone`.
using Fitter = Fit (*)(Executor&, const Problem&, const FitCheckpoint&);

/// Fits of one alignment that are no results of a store. Each is done once, with its progress shown. Unless
/// the store is null, a long one has a checkpoint there, which also keeps its result. Any thread may ask for
/// one.
class KeptFits {
public:
    KeptFits(const Context& context, StoreWriter* store) : context_(context), store_(store) {}

    Fit fit(const Problem& problem, Fitter fitter = fit_model);
    /// The same, with a warning if it has not converged.
    Fit reported(const Problem& problem, Fitter fitter = fit_model);

    /// As `judge_ancestors`, with a checkpoint like a fit's.
    ProfilePosterior judge(const Problem& rooted);

    /// For when what depends on these fits is safe.
    void drop_checkpoints();

private:
    Fit resumed(const std::string& name, const Problem& problem, Fitter fitter);

    const Context& context_;
    StoreWriter* store_;
    std::mutex mutex_;
    std::map<std::string, Fit> done_;  ///< By the name of the checkpoint.
};

}  // namespace esr::workflows
