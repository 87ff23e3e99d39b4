#pragma once

// What `esr asr` prints.

#include "engine/studies/results.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

/// One sentence on where the root is, and why.
std::string describe_root(const Tree& tree, Rooting rooting, bool fixed_branches);

/// Such as "100 other trees", for those that the ancestors were reconstructed on.
std::string other_trees(const Robustness& robustness);

/// On fragments, stops and letters outside the twenty, where the family has any.
Texts sequence_sentences(const Alignment& alignment, const Ancestors& ancestors);

/// The first two give the model and the root.
Texts ancestral_sentences(const AncestralResults& results);

/// A line for each chosen node, or else for the root and the named clades.
Table node_table(const AncestralResults& results, double threshold);

/// What those lines' figures mean, and where the model is overconfident.
Texts node_sentences(const AncestralResults& results);

/// For a paper: how wrong the ancestor is, and what changes it.
std::string robustness_sentence(const AncestralResults& results, const NodeRobustness& node,
                                const Sensitivity& counts);

/// A line for each of the same nodes, and for each a sentence for a paper. Empty without any variation.
Section robustness_section(const AncestralResults& results, double threshold);

/// For each pair of nodes that was asked for by name, a sentence and a line for each change.
Sections change_sections(const AncestralResults& results);

}  // namespace esr::inline tables
