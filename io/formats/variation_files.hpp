#pragma once

// The inputs and the outputs of a test of the ancestors' robustness.

#include <ostream>

#include "engine/reconstruct/robustness.hpp"
#include "io/formats/family.hpp"

namespace esr::inline formats {

/// Of one file, so many trees are kept at most.
inline constexpr int kMostSampledTrees = 1000;
/// Two proteins are aligned in a table of their lengths' product.
inline constexpr int kMostRealignedColumns = 10'000;

/// A bootstrap's or a chain's trees, with the alignment's rows at their tips and no labels. `burn_in` is the
/// percentage that is dropped from the start: by default 25 for a file of MrBayes or BEAST, and otherwise
/// none. Throws `InputError`.
std::vector<Tree> read_tree_sample(const std::string& path, const Alignment& alignment,
                                   std::optional<int> burn_in, bool common_names,
                                   std::vector<std::string>& notes);

/// Another alignment of the same sequences, with the first one's names and order. Throws `InputError`.
Alignment read_other_alignment(const std::string& path, const Alignment& alignment,
                               const FamilyOptions& options);

/// A row for each node: how often its clade is found, and how many of its sites change.
void write_robustness(std::ostream& out, const Ancestors& ancestors, const Robustness& robustness,
                      double threshold);

/// A row for each site and for each variation and residue that changes it.
void write_sensitive_sites(std::ostream& out, const Ancestors& ancestors, const Robustness& robustness,
                           const std::string& reference);

}  // namespace esr::inline formats
