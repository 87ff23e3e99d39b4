#pragma once

// Partial sequences. The gaps at a fragment's end say nothing about its ancestors.

#include <cstdint>
#include <span>
#include <vector>

#include "engine/reconstruct/presence_likelihood.hpp"

namespace esr::inline reconstruct {

/// A sequence is a fragment where it lacks so many of its relatives' residues at one end.
inline constexpr int kLeastMissing = 10;

enum class Terminus : std::uint8_t { amino, carboxy };

/// One missing end of a sequence.
struct Fragment {
    int row = 0;
    Terminus end = Terminus::amino;
    int missing = 0;           ///< How many residues its relatives have there.
    bool declared = false;     ///< By the user, so there is no doubt of it.
    bool lacks_start = false;  ///< The family's sequences start with methionine, and this one does not.
};

/// Rows of the alignment on which the user overrules the search.
struct FragmentChoice {
    std::vector<int> fragments;
    std::vector<int> complete;
};

/// The share of the sequences that start with methionine, apart from these fragments; 0 for 3Di states.
double methionine_share(const Alignment& alignment, std::span<const Fragment> fragments);

/// In the order of the rows. The result depends on the unrooted topology, but not on lengths.
std::vector<Fragment> find_fragments(const Alignment& alignment, const Occupancies& tips, const Tree& tree,
                                     const FragmentChoice& choice = {});

/// With the fragments' missing ends unknown.
Occupancies without_missing_ends(Occupancies tips, std::span<const Fragment> fragments);

/// Relatives that all lack an end may be fragments, or may have lost it together, and the alignment cannot
/// tell which. This multiplies their ancestors' probabilities of a residue there by the chance that they are
/// fragments. `tips` has the missing ends unknown, and `probability` is by node and column.
void doubt_shared_ends(std::vector<std::vector<float>>& probability, const Alignment& alignment,
                       const Occupancies& tips, const Tree& tree, std::span<const Fragment> fragments);

}  // namespace esr::inline reconstruct
