#pragma once

// The messages of all the components of a profile mixture fit in memory for only a few columns at a time, and
// then in no cache. So the components take turns in the same memory. A gradient then needs two passes up, the
// first for the components' shares, but the tiles can be as wide as under one matrix and share more patterns.

#include "engine/fit/tiles.hpp"

namespace esr::inline fit {

/// The problem whose tiles are those of a mixture that is computed in turns: it has one class in each model,
/// and in a large tree one rate.
Problem for_turns(Problem problem);

/// For each column of a tile, the share of each of the mixture's components.
std::vector<Vector> shares_in_turns(const Schedule& schedule, const Mixture& mixture,
                                    std::span<const double> lengths);

/// As `add_columns`, for a tile without lists.
void add_columns_in_turns(const ParameterSpace& space, const Setting& setting, const Schedule& schedule,
                          Point& point);

/// The components that a column lists, in turns: those of one eigensystem, or for a rough column as many as
/// fill a bundle.
std::vector<Mixture> in_turns(const Mixture& mixture, const ColumnComponents& column);

/// What `Likelihood::posteriors` and `Likelihood::tip_ratios` give for one column.
struct TipRatios {
    Vector posteriors;
    std::vector<std::vector<StateVector>> ratios;  ///< [component][tip], with the tips as they were listed.

    /// By tip, as `Likelihood::odds`.
    [[nodiscard]] std::vector<StateVector> odds() const;
};

/// For the separate schedule of one column, with the components in turns.
TipRatios tip_ratios_in_turns(const Schedule& schedule, const Mixture& mixture,
                              std::span<const double> lengths, std::span<const int> tips);

/// The whole likelihood, on the calling thread, and in turns if it has many profiles. It refers to `space`.
Objective whole_objective(const Problem& problem, const ParameterSpace& space);

}  // namespace esr::inline fit
