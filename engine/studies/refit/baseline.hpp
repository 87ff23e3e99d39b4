#pragma once

#include "engine/fit/curvature.hpp"
#include "engine/fit/frequencies.hpp"
#include "engine/fit/tiles.hpp"

namespace esr {

/// The full-data fit and all that the folds share of it. One for each process, and never changed.
struct Baseline {
    Baseline(Problem whole, Curvature around_optimum);
    // The metric refers to the members.
    Baseline(const Baseline&) = delete;
    Baseline& operator=(const Baseline&) = delete;

    [[nodiscard]] std::span<const float> scores(int parameter) const {
        return std::span(curvature.scores).subspan(parameter * columns.size(), columns.size());
    }

    /// Marks the components that matter to a column of the full data.
    void mark_relevant(int column, std::vector<char>& components) const;

    /// Whether a column is among the few that have residues on both sides of some branch.
    [[nodiscard]] bool spans_weak_branch(int column) const;

    Problem problem;
    ParameterSpace space;
    Curvature curvature;
    Setting optimum;
    std::vector<Column> columns;
    std::vector<Tile> tiles;
    StateCounts counts;
    std::vector<int> tips;  ///< By sequence.
    /// By parameter: times a change in it, the largest relative change in any column's likelihood.
    Vector leverage;
    /// Whether the data are so few that each fold is fitted afresh. Their likelihood is often flat or has
    /// several peaks, and a start at the full fit could then carry a hidden residue into its own prediction.
    bool afresh;
    /// The branches at either end of one that few columns span, as beside a fragment. The data barely place
    /// that junction, and a fold can leave its likelihood too flat for the full fit's curvature to be a
    /// guide.
    std::vector<int> delicate;
    Metric metric;
    SparseSolver solver;
};

/// The least leverage of a parameter: where no column has a large score, saturation still bends the
/// likelihood.
constexpr double saturation(double x) { return 2 / (1 + x / 2); }

/// How far a step from the full fit is from being linear: the largest relative change that one of its
/// parameters makes to one column's likelihood.
double relative_size(const Baseline& baseline, const Vector& step);

/// The nodes from a tip up to the root.
std::vector<int> path_to_root(const Tree& tree, int tip);

}  // namespace esr
