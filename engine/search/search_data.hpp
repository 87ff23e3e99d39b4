#pragma once

#include <vector>

#include "engine/core/random.hpp"
#include "engine/likelihood/schedule.hpp"
#include "models/expansion.hpp"

namespace esr {

/// The distinct columns of an alignment, and the components under which each is computed.
struct SearchData {
    /// One pattern under one component. The weight is the component's, or more where it stands for others.
    struct Term {
        int pattern;
        double weight;
    };

    Mixture mixture;
    std::vector<Column> patterns;
    std::vector<double> counts;               ///< By pattern.
    std::vector<int> pattern_of;              ///< By column.
    std::vector<std::vector<Term>> terms_of;  ///< By component.
};

/// Every column under every component: the exact likelihood.
SearchData exact_data(const Alignment& alignment, const Model& model);

/// How closely `likely_data` follows each column's posterior over the components.
struct Fidelity {
    double negligible;  ///< The share that may be left out.
    int rates;          ///< Categories kept of each profile, weighted to match the moments of its log rate.
};

/// For climbs, for choices between good trees, and for the last word. With one rate for each column a climb
/// is twice as fast, but favours the tree that gave the rates by several units of log-likelihood.
inline constexpr Fidelity kRough{0.05, 2};
inline constexpr Fidelity kFine{0.02, 3};
inline constexpr Fidelity kFinest{1e-3, 5};

/// Keeps for each column a few components that stand for all of them on this tree. A column's rate and
/// profile depend little on the topology, so they also serve for the trees that a search visits.
SearchData likely_data(const Alignment& alignment, const Model& model, const Tree& tree, Fidelity fidelity);

/// With a pattern for each column, in their order.
SearchData by_column(const SearchData& data);

/// Keeps each column with a chance of one half, at twice its weight. The first always stays.
SearchData random_half(const SearchData& data, Random& random);

/// From the main kernel, whatever components the data keep.
double exact_log_likelihood(const SearchData& data, const Tree& tree);

/// At most what an `IncrementalLikelihood` of `likely_data` takes.
double search_bytes(const Alignment& alignment, const Model& model);

}  // namespace esr
