#pragma once

#include "engine/search/search.hpp"
#include "io/formats/cell_selection.hpp"
#include "workflows/node_options.hpp"
#include "workflows/summarise.hpp"

namespace esr::workflows {

/// Those of Sennett and Theobald.
inline constexpr std::array kPaperModels{"Poisson+FQ", "LG+FQ",       "LG+FO",
                                         "LG+FO+G12",  "LG+FO+G12+I", "GTR20+FO+G12"};

struct CvOptions {
    Output output;  ///< The store. One that exists is resumed or extended.
    std::vector<Scheme> schemes{Scheme::site, Scheme::sequence};
    CellSelection cells;
    bool exact = false;            ///< Refit every fold to convergence.
    bool topology_refits = false;  ///< Let each site fold rearrange the tree too.
    SearchSettings search;
    NodeOptions nodes;  ///< The root and the named clades, which the store keeps.
    /// Stores of `esr mcmc` on the same alignment. Each becomes one more model, under the scheme `site`.
    std::vector<std::string> posteriors;
};

/// Throws `InputError` for options that do not go together. This needs no file to be read.
void check_options(const CvOptions& options, bool has_tree);

/// Fits each model, predicts the cells that the store lacks, and summarises the whole store.
CrossValidation cross_validate(const Context& context, Inputs inputs, const CvOptions& options);

}  // namespace esr::workflows
