#pragma once

// The aBayes support of a branch is its share of the likelihood among its three arrangements (Anisimova et
// al. 2011).

#include "engine/search/search.hpp"

namespace esr::inline search {

/// Told that so many of so many tasks are done.
using CountTasks = std::function<void(std::size_t done, std::size_t total)>;

/// By node of the fitted tree; NaN where there is no inner branch. A large tree is taken in pieces.
std::vector<double> abayes_support(Executor& executor, const Alignment& alignment, const Fit& fitted,
                                   const CountTasks& report = {});

/// The same in pieces of at most so many tips, whatever the tree's size.
std::vector<double> abayes_in_pieces(Executor& executor, const Alignment& alignment, const Fit& fitted,
                                     int most_tips, const CountTasks& report = {});

}  // namespace esr::inline search
