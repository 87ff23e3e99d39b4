#pragma once

// The fewest subtree prune and regraft (SPR) moves that turn one unrooted tree into another. Finding it is
// NP-hard, so the search has a limit, which is counted in steps: the answer is the same on every machine.

#include <cstdint>
#include <optional>

#include "engine/core/tree.hpp"

namespace esr::inline search {

struct SprDistance {
    int lower = 0, upper = 0;

    [[nodiscard]] bool is_exact() const { return lower == upper; }
};

/// Under a second.
inline constexpr std::int64_t kSprWork = 10'000'000;

/// Whether no node has more than three branches, once a root is dropped.
bool is_resolved(const Tree& tree);

/// For trees whose tips are matched to the same rows. There is none unless both are resolved.
std::optional<SprDistance> spr_distance(const Tree& a, const Tree& b, std::int64_t work = kSprWork);

}  // namespace esr::inline search
