#pragma once

// Under a profile mixture, dozens of components have a share of each column, but they respond alike to the
// parameters. So a few of them, reweighted, can represent all. With s_c for the derivatives of component c's
// log-likelihood by the lengths, in units of a typical move, and p_c for its share, the likelihoods of two
// components under a random Gaussian move have the mean product
//
//     K(c, d) = p_c p_d exp(s_c . s_d)
//
// relative to the column's. Factors f then leave the mean squared error (f - 1)^T K (f - 1), which is kept
// under a bound with as few components as a greedy choice can.

#include "engine/fit/space.hpp"

namespace esr::inline fit {

/// Whether a model has so many fixed profiles that short lists pay. Where weights or matrices are free, a few
/// components say too little about them.
bool has_many_profiles(const Partition& partition);

/// Marks the largest of a column's shares, until those left sum to at most `negligible`.
void mark_largest(std::span<const double> shares, double negligible, std::vector<char>& marks);

/// How closely the few components follow the whole mixture.
struct Representation {
    double left_out;              ///< The share of a column that is not considered at all.
    double error;                 ///< The bound on the root of the mean squared error.
    bool when_opened;             ///< Whether it also holds with the closed branches opened.
    bool when_stretched = false;  ///< The same for a long tree that is made longer, or shorter.
};

/// For a fit's first steps, for its last steps and its search for other peaks, and for the folds.
inline constexpr Representation kForStart{0.05, 0.02, false}, kForFit{0.003, 0.003, true, true},
    kForFolds{3e-4, 5e-4, true};

/// For each column, a few components with factors that make their sum follow the whole mixture near x.
/// They are rough if every matrix is fixed.
ComponentLists representative_components(Executor& executor, const Problem& problem, const Vector& x,
                                         Representation fidelity);

/// For each column, the components that make up all but `left_out` of it, at the problem's own values. No
/// lists where the blocks have lengths of their own.
ComponentLists likely_components(Executor& executor, const Problem& problem, double left_out);

ComponentLists as_rough(ComponentLists lists);

/// The sum of the free lengths.
double tree_length(const ParameterSpace& space, const Vector& x);

/// Whether that is over `kLongTree`, where the components that matter depend on the tree's scale.
bool is_long_tree(const ParameterSpace& space, const Vector& x);

}  // namespace esr::inline fit
