#pragma once

#include <span>
#include <utility>
#include <vector>

#include "engine/fit/branches.hpp"
#include "engine/fit/count_space.hpp"

namespace esr::inline fit {

/// Other parameter values that fit almost as well as those in hand, or better: another peak of the
/// likelihood, or the far end of a flat ridge.
struct Alternative {
    std::vector<std::pair<int, double>> changes;  ///< A parameter and its value there, in order.
    double depth = 0;                             ///< How much lower the log-likelihood is there.
    bool on_ridge = false;                        ///< Whether no valley lies on the way there.
    bool is_distant = false;                      ///< Whether every parameter changes, as with other rates.
};

/// A closed edge's slope is level if one substitution would cost less than this at that slope. It costs 1
/// where no column has any use for it.
inline constexpr double kLevel = 0.2;

Vector changed(Vector x, const Alternative& alternative);

/// Some data's likelihood near a maximum.
struct CountSurface {
    const Tree& tree;
    const CountSpace& space;
    const Junctions& junctions;
    const Vector& gradient;           ///< Of all the data, by the `ParameterSpace`'s parameters.
    std::span<const Column> columns;  ///< All of the data, or the columns that matter to the search.
    /// With some columns only: the others' information about the logarithm of one of those parameters.
    std::function<double(int parameter)> other_information;
    Cell hidden{kNone, kNone};  ///< A cell of the columns that is to be predicted.
};

/// Among close sequences a column can often be explained by substitutions on these branches or on those, and
/// the likelihood has a peak for each choice, or a ridge between them. The same goes for the place where a
/// fragment joins an edge, and for the exchanges that lead from one residue to two others.
///
/// So each of the `wanted` parameters whose substitutions have another explanation is held shut, each closed
/// one that some column could use is held open, and the parameters concerned climb before it is let go. They
/// also climb with each other likely letter in the hidden cell, before that is taken out again. Returns the
/// ends that are less than `window` deep, the highest first. Depths are estimates, less their likely error.
/// `starts` are other values to climb from.
std::vector<Alternative> other_explanations(const CountSurface& surface, std::vector<int> wanted,
                                            double window, std::span<const Vector> starts = {});

/// How many columns that search computes at once, given the memory that one takes.
int most_search_columns(const Tree& tree, const Partition& partition, std::span<const Column> columns = {});

}  // namespace esr::inline fit
