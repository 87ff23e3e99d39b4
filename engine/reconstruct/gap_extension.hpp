#pragma once

#include <vector>

#include "engine/reconstruct/presence_likelihood.hpp"

namespace esr::inline reconstruct {

/// The gap model takes columns one at a time. So where two sisters have lost stretches that overlap, it has
/// their parent lose the overlap: three events in the place of two. This computes the ancestors'
/// probabilities of a residue again, by node and column, with a change on a branch made cheap where it
/// extends one that the same branch has in the next columns.
void extend_gaps(std::vector<std::vector<float>>& probability, const Occupancies& tips, const Tree& tree,
                 const GapModel& model);

}  // namespace esr::inline reconstruct
