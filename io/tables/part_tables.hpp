#pragma once

// What is said of a family's parts.

#include "engine/analysis/verdict.hpp"
#include "io/tables/table.hpp"

namespace esr::inline tables {

/// A line for each part of a fit.
Table fitted_parts_table(const Fit& fitted, const Alignment& alignment);

/// Each part's tree in Newick, a line each.
std::string format_part_trees(const Fit& fitted);

/// The ranked models on each part's own residues.
Section parts_section(const Run& run, const Verdict& verdict);

/// For the verdict: what its figures cover, and where a part favours another model than the whole does.
Texts part_sentences(const Run& run, const Verdict& verdict);

/// What becomes of the 3Di states of a hidden position. Empty unless the alignment is mixed.
std::string hidden_states_sentence(const Alignment& alignment, Scheme scheme);

}  // namespace esr::inline tables
