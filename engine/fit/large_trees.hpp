#pragma once

// What keeps the cost of a fit in proportion to the tree, once that has over `kLargeTree` nodes.

#include "engine/fit/count_peaks.hpp"

namespace esr::inline fit {

/// The problem with a setting's lengths and values.
Problem problem_at(Problem problem, const Setting& setting);

/// Whether the columns have so many substitutions that each rules out most rate categories. Not under many
/// profiles, which have representatives, or where a free weight or rate could bring a category back.
bool has_sharp_rates(const Problem& problem, const ParameterSpace& space);

/// For each column, the components that make up all but `left_out` of it, at x and while the tree's scale
/// stays within about 7%.
ComponentLists nearby_components(Executor& executor, const Problem& problem, const ParameterSpace& space,
                                 const Vector& x, double left_out);

/// Whether `regional_explanations` serves the problem. A free exchangeability belongs to no region.
bool has_regions(const Problem& problem);

/// As `visited_explanations` for all branches, the highest first. A search on the whole tree would pay for
/// the whole tree at each branch. So each `Neighbourhood` is a task, and has a likelihood of its own: each
/// column's components are weighted to have their shares in the whole tree, and a slope gives each branch its
/// whole gradient. `lists` is by column, and limits the components.
std::vector<Alternative> regional_explanations(Executor& executor, const Problem& problem,
                                               const ParameterSpace& space, const Point& top,
                                               const ComponentLists& lists, double window);

}  // namespace esr::inline fit
