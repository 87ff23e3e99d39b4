#pragma once

#include "engine/likelihood/likelihood.hpp"

namespace esr::inline likelihood {

/// The derivatives of each column's own log-likelihood.
struct ColumnScores {
    std::vector<double> lengths;     ///< [node * columns + column].
    std::vector<double> log_rates;   ///< By each component's ln rate: [column * components + component].
    std::vector<double> posteriors;  ///< The components' shares, in the same order.
};

/// `Likelihood::column_scores` in the thread's workspace, run by run.
ColumnScores scores_of_columns(const Schedule& schedule, const Mixture& mixture,
                               std::span<const double> lengths, double negligible);

namespace kernel {

/// One column under the component of a pass.
struct ScoredColumn {
    int column;
    int pattern;       ///< At the root.
    double posterior;  ///< The component's share of the column.
    double by_log_rate = 0;
};

/// After the pass up. Adds one component's part of each column's derivatives by the lengths, at
/// `by_length[node * width + column]`.
void pass_scores(const Buffers& buffers, int component, std::span<ScoredColumn> columns, double* by_length,
                 std::size_t width);

}  // namespace kernel
}  // namespace esr::inline likelihood
