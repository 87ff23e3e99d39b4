#include "workflows/variations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "engine/core/error.hpp"
#include "engine/core/parts.hpp"
#include "engine/reconstruct/counterparts.hpp"
#include "io/formats/variation_files.hpp"
#include "models/vectors.hpp"
#include "workflows/fit.hpp"
#include "workflows/parts/partitions.hpp"
#include "workflows/posterior_input.hpp"
#include "workflows/progress.hpp"

namespace esr::workflows {

namespace {

void read_samples(const Context& context, const Alignment& alignment, const VariationOptions& options,
                  Variations& variations) {
    if (options.tree_files.size() > 1) throw InputError("a store of esr mcmc must be the only --trees");
    if (options.burn_in)
        throw InputError("--burn-in is for files of trees: a store's samples have had that of esr mcmc");
    StoredPosterior stored = read_posterior_of(context, options.tree_files[0], alignment, kMostSampledTrees);
    if (stored.posterior.tree.size() > 0) {
        context.note(options.tree_files[0] +
                     ": the topology was held, so these samples say nothing about its clades");
    }
    for (std::vector<Sample>& run : stored.samples)
        std::ranges::move(run, std::back_inserter(variations.samples));
    variations.trees = vector_of(variations.samples, &Sample::tree);
    variations.posterior = std::move(stored.posterior);
}

void read_trees(const Context& context, const Alignment& alignment, const VariationOptions& options,
                Variations& variations) {
    std::vector<std::string> notes;
    for (const std::string& path : options.tree_files)
        std::ranges::move(
            read_tree_sample(path, alignment, options.burn_in, options.reading.common_names, notes),
            std::back_inserter(variations.trees));
    std::ranges::for_each(notes, context.note);
}

void compare_other_trees(const Context& context, Robustness& robustness, const AncestralResults& results,
                         const Variations& variations) {
    const Alignment& alignment = results.problem.alignment;
    Progress progress(context, "reconstructing on other trees",
                      std::min<std::size_t>(variations.trees.size(), variations.most_trees), 0, "trees");
    const auto advance = [&] { progress.advance(); };
    if (const std::optional<Posterior>& posterior = variations.posterior) {
        robustness.sampled_under = posterior->partition.name;
        if (!posterior->matrices.empty())
            robustness.sampled_under +=
                fmt::format(" with {} as its matrix", fmt::join(posterior->matrices, " or "));
        compare_samples(
            context.executor, robustness, results.ancestors, alignment, variations.trees,
            [&](int sample) { return partition_of(*posterior, variations.samples[sample]); },
            variations.most_trees, advance);
        return;
    }
    Problem held{alignment, results.ancestors.tree, results.fit.partition};
    std::ranges::for_each(held.partition.models, hold_values);
    for (Block& block : held.partition.blocks) block.estimate_speed = false;
    compare_trees(context.executor, robustness, results.ancestors, held, variations.trees,
                  variations.most_trees, advance);
}

}  // namespace

Variations read_variations(const Context& context, const Inputs& inputs, const VariationOptions& options) {
    require_range("--burn-in", options.burn_in.value_or(0), 0, 99);
    require_range("--max-trees", options.most_trees, 1, kMostSampledTrees);
    if (options.burn_in && options.tree_files.empty()) throw InputError("--burn-in needs --trees");
    if (!options.tree_files.empty() && inputs.alignment.sequences() < kFewestToSearch)
        throw InputError("--trees needs four sequences or more: fewer have only one unrooted tree");
    if (!options.alignment_files.empty() && inputs.models.front().has_parts())
        throw InputError("--alignments takes no parts, since another alignment has other columns");
    Variations variations{
        {inputs.models.begin() + 1, inputs.models.end()}, inputs.other_fits, {}, options.most_trees};
    if (std::ranges::any_of(variations.models, is_screened))
        throw InputError("-m auto must be the first -m here: the others are the models to compare it with");
    (std::ranges::any_of(options.tree_files, is_posterior_store) ? read_samples : read_trees)(
        context, inputs.alignment, options, variations);
    for (const std::string& path : options.alignment_files)
        variations.alignments.emplace_back(std::filesystem::path(path).filename(),
                                           read_other_alignment(path, inputs.alignment, options.reading));
    return variations;
}

Robustness test_robustness(const Context& context, const AncestralResults& results,
                           const Variations& variations, const RootChoice& root,
                           const FragmentChoice& fragments) {
    const Ancestors& ancestors = results.ancestors;
    const Problem& problem = results.problem;
    Robustness robustness;
    for (const int node : results.chosen.empty() ? internal_nodes(ancestors.tree) : results.chosen)
        if (!ancestors.tree.is_tip(node)) robustness.nodes.push_back({node});
    // Notes on the root would only repeat the first ones.
    const Context quiet{context.executor, context.stop};
    const auto ancestors_of = [&](const Alignment& alignment, const Fit& fitted) {
        // A store's models may have searched, and found trees that the outgroup does not root.
        const bool same_tree = fitted.tree.parent == results.fit.tree.parent &&
                               fitted.tree.sequence == results.fit.tree.sequence;
        const Tree tree =
            same_tree ? rooted_tree(quiet, fitted.tree, root) : rooted_like(ancestors.tree, fitted.tree);
        return reconstruct_ancestors(context.executor, alignment, tree,
                                     carried_over(fitted.partition, fitted.tree, tree), fragments);
    };
    std::vector<Fit> fits = variations.fits;
    for (const Partition& model : variations.models)
        fits.push_back(
            fit_with_progress(context, {problem.alignment, problem.tree, model, problem.fixed_branches}));
    for (const Fit& fitted : fits) {
        if (fitted.partition.name != results.fit.partition.name)
            compare_model(robustness, ancestors, ancestors_of(problem.alignment, fitted),
                          fitted.partition.name);
    }
    if (!variations.trees.empty()) compare_other_trees(context, robustness, results, variations);
    for (const auto& [name, alignment] : variations.alignments) {
        const Fit fitted =
            fit_with_progress(context, {alignment, problem.tree, problem.partition, problem.fixed_branches});
        compare_alignment(robustness, ancestors, ancestors_of(alignment, fitted), name);
    }
    return robustness;
}

}  // namespace esr::workflows
