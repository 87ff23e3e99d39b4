#pragma once

// Topologies for parts that each have their own lengths. A search runs under scaled lengths, which is much
// cheaper, and its best trees then climb here.

#include "engine/core/parts.hpp"
#include "engine/fit/fit.hpp"
#include "engine/search/climb.hpp"

namespace esr::inline search {

/// The partition that a search runs under: with scaled lengths in place of free ones.
Partition searchable(const Partition& partition, const Alignment& alignment);

/// Each block's patterns and start, for a `Climber`. Linked blocks come as one. All have the same ends.
struct PartPatterns {
    std::vector<SitePatterns> data;
    std::vector<Topology> topologies;
};
PartPatterns part_patterns(const Alignment& alignment, const Fit& fitted, Fidelity fidelity);

/// The fit of a topology that no move improves, found from the problem's tree.
Fit climb_unlinked(const Problem& problem);

}  // namespace esr::inline search
