#pragma once

// Ways past a tree that no single move improves.

#include <span>
#include <vector>

#include "engine/core/random.hpp"
#include "engine/search/climb.hpp"
#include "engine/search/splits.hpp"

namespace esr::inline search {

/// The donor's splits that the tree lacks, with their lengths, grouped where their branches touch.
std::vector<Splits> differing_regions(const Tree& donor, const Tree& tree);

/// With such a region in place of the splits that conflict with it.
Topology with_region(const Topology& topology, const Splits& region);

/// Optimises the lengths far around the splits that `home` lacks, and leaves every branch asleep.
void smooth_around_changes(Climber& climber, const Topology& home);

/// Tries each donor's arrangement of every region in which it differs from the climber's tree, and keeps
/// those that gain.
void fuse(Climber& climber, std::span<const Tree> donors);

/// The same from a tree of its own, with every length optimised before and after.
Tree fused(const SitePatterns& data, const Tree& start, std::span<const Tree> donors);

/// Climbs from the branches that are awake, but never to a tree without any of the splits that it has now
/// and `home` lacks.
void climb_away_from(Climber& climber, const Topology& home);

/// The same by interchanges alone, but far around those splits: a change can tip a close call several
/// branches away.
void follow_up(Climber& climber, const Topology& home);

/// The distinct rivals of the climber's tree at these branches, and where a climb that may not turn back
/// leads from each. The climber ends as it began.
std::vector<Candidate> detours(Climber& climber, std::span<const int> branches, double loss);

/// A climb from a parsimony tree, under the rates that this tree suggests. Such climbs end in more places
/// than those under the best tree's rates.
Tree other_local_optimum(const Alignment& alignment, const Partition& partition, Random& random);

/// Climbs on a random half of the columns, and then on all of them again (after Nixon 1999).
Topology ratchet(const SitePatterns& data, const Topology& start, Random& random);

}  // namespace esr::inline search
