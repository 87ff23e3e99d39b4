#include "workflows/fit.hpp"

#include <fmt/core.h>

#include "engine/fit/standalone.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/tables/part_tables.hpp"
#include "workflows/family_search.hpp"
#include "workflows/output/files.hpp"
#include "workflows/progress.hpp"

namespace esr::workflows {

Fit reported_fit(const Context& context, const std::string& doing, const Problem& problem,
                 const FitCheckpoint& checkpoint, Fitter fitter) {
    Progress progress(context, doing);
    const auto save = [&](const Bytes& state, const Convergence& so_far) {
        if (checkpoint.save) checkpoint.save(state, so_far);
        progress.status(fmt::format("iteration {}", so_far.iterations));
    };
    return fitter(context.executor, problem, {checkpoint.resume, save});
}

Fit fit_with_progress(const Context& context, const Problem& problem) {
    return KeptFits(context, nullptr).reported(problem);
}

ProfilePosterior judge_ancestors(const Context& context, const Problem& rooted,
                                 const FitCheckpoint& checkpoint) {
    Progress progress(context, "estimating the likely mistakes");
    progress.status("sampling");
    const auto save = [&](const Bytes& state, const Convergence& so_far) {
        if (checkpoint.save) checkpoint.save(state, so_far);
        progress.status(fmt::format("sweep {} of {}", so_far.iterations, kProfileSweeps));
    };
    return profile_posterior(context.executor, rooted, {checkpoint.resume, save});
}

Fit fit(const Context& context, const Inputs& inputs, const FitOptions& options) {
    const StopScope scope(context.stop);
    inputs.require_one_model();
    const Output output = options.output.sparing(inputs.sources);
    std::vector<std::string> paths, siblings;
    if (const std::string& prefix = options.output.path; !prefix.empty()) {
        check_prefix(prefix);
        paths = siblings = {prefix + ".treefile", prefix + ".parttrees"};
        if (!inputs.models.front().is_unlinked()) paths.pop_back();
    }
    OutputFiles files(context, output, {"fit", paths, siblings});
    ScratchSearch search(context, output);
    const Problem problem = search.complete(inputs, options.search);
    // A tree that was searched for has had the stricter fit already, for its supports.
    Fit fitted = search.fits().reported(problem, inputs.tree.size() == 0 ? fit_model : fit_standalone);
    if (!paths.empty()) files.open(paths.front()) << format_newick(fitted.tree) << '\n';
    if (paths.size() > 1) files.open(paths.back()) << format_part_trees(fitted);
    files.commit();
    search.finish();
    return fitted;
}

}  // namespace esr::workflows
