#pragma once

// 3Di states borrow the amino acids' letters. These tell the two apart, and find which columns go together.

#include <span>

#include "engine/core/alignment.hpp"

namespace esr::inline core {

/// The mean log-odds of the columns' letters under Q.3Di.AF's frequencies against LG's. 1,005 protein
/// families gave -0.8 to -0.18, and five of 3Di states 0.05 to 0.55.
double log_odds_of_3di(const Alignment& alignment, std::span<const int> columns);
inline constexpr double kLeastOddsOf3di = -0.05;

/// Whether two lists of columns describe the same positions: they are as long, and the sequences that have
/// letters in both have nearly all their gaps in the same places.
bool have_same_positions(const Alignment& alignment, std::span<const int> first, std::span<const int> second);

/// `Alignment::mates` of a mixed alignment. Its 3Di columns pair with its amino acids as a whole, or else
/// part by part. Empty if none do.
std::vector<int> find_mates(const Alignment& alignment, const std::vector<std::vector<int>>& parts);

}  // namespace esr::inline core
