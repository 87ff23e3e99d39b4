#pragma once

#include "engine/mcmc/posterior.hpp"
#include "engine/studies/results.hpp"
#include "workflows/inputs.hpp"

namespace esr::workflows {

/// Other trees and alignments on which to reconstruct the ancestors, to see what changes.
struct VariationOptions {
    std::vector<std::string> tree_files;
    std::optional<int> burn_in;  ///< As for `read_tree_sample`.
    int most_trees = 100;        ///< To reconstruct on.
    std::vector<std::string> alignment_files;
    FamilyOptions reading;  ///< For those files; its paths are not used.
};

/// The inputs' further models, and what the options' files hold.
struct Variations {
    std::vector<Partition> models;
    std::vector<Fit> fits;
    std::vector<Tree> trees;
    int most_trees = 0;
    /// Where the trees are from a store of `esr mcmc`: the posterior, and their samples in the same order.
    std::optional<Posterior> posterior;
    std::vector<Sample> samples;
    std::vector<std::pair<std::string, Alignment>> alignments;  ///< With their files' names.

    [[nodiscard]] bool empty() const {
        return models.empty() && fits.empty() && trees.empty() && alignments.empty();
    }
};

/// Throws `InputError`.
Variations read_variations(const Context& context, const Inputs& inputs, const VariationOptions& options);

/// Of the chosen ancestors, or else of all.
Robustness test_robustness(const Context& context, const AncestralResults& results,
                           const Variations& variations, const RootChoice& root,
                           const FragmentChoice& fragments);

}  // namespace esr::workflows
