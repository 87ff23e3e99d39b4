#pragma once

#include "engine/studies/results.hpp"
#include "workflows/inputs.hpp"
#include "workflows/node_options.hpp"

namespace esr::workflows {

struct SearchOptions {
    /// With a path, PREFIX.treefile and a bootstrap's files are written, and the search resumes from
    /// PREFIX.h5.
    Output output;
    SearchSettings search;
    int replicates = 0;       ///< Of the standard bootstrap.
    NodeOptions nodes;        ///< The root and the named clades of the tree, which the store keeps.
    int fast_replicates = 0;  ///< Of the fast bootstrap, which cannot go with the standard one.
};

/// The maximum-likelihood tree under the one model, with supports. A tree that is given is only fitted.
SearchResults search(const Context& context, Inputs inputs, const SearchOptions& options = {});

/// The candidates that were fitted, by BIC: on the tree that is given, or on a quick one.
std::vector<ScreenedModel> screen(const Context& context, const Inputs& inputs);

/// Between the trees of two files, which must have the same tips.
TreeDistance tree_distance(const Context& context, const std::string& first, const std::string& second);

}  // namespace esr::workflows
