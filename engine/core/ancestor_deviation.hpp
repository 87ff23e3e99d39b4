#pragma once

#include "engine/core/tree.hpp"

namespace esr::inline core {

/// A place for the root: at `distance` above `node`.
struct MadRoot {
    int node = kNone;
    double distance = 0;
    double deviation = 0;  ///< The root mean square over all pairs of tips.
    double ambiguity = 0;  ///< That over the best on any other edge. Near 1, the choice is close.
};

/// Minimal ancestor deviation (Tria, Landan and Dagan 2017). Under a clock, the ancestor of two tips is
/// halfway between them. This finds the root under which the ancestors stray least from that, each relative
/// to its pair's distance. Pairs of identical sequences are left out. Needs every length, and takes time in
/// the square of the tips. Throws `InputError` where no two tips are apart.
MadRoot minimal_ancestor_deviation(const Tree& tree);

}  // namespace esr::inline core
