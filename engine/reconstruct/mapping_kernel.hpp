#pragma once

// The vectorised pass up of `mapping.hpp`, whose symbols these are.

#include <algorithm>
#include <span>
#include <vector>

#include "engine/core/tree.hpp"
#include "models/model.hpp"

namespace esr::inline reconstruct {

/// A column's partial likelihoods under a uniformised process. The vectors but `rows` are by node.
struct Uniformised {
    /// Single precision is ample for a draw, and twice as fast. Zeros fill a row up to whole vectors.
    struct alignas(32) Row : std::array<float, 24> {};

    /// The series of one branch: B^n x for the partial likelihoods x below it, from n = 0.
    struct Series {
        int first = 0, terms = 0;
    };

    /// A branch with more steps than the most has long forgotten its start.
    [[nodiscard]] double mean_steps(double length) const { return std::min(fastest * length, 50.0); }

    double fastest = 0;                  ///< m.
    std::array<Row, kStates> columns{};  ///< Of B.
    std::vector<Row> rows;               ///< Of the series. Tips with the same residue share theirs.
    std::vector<Series> series;
    std::vector<Row> partials;
    std::vector<Row> messages;  ///< The sum of (m t)^n / n! B^n x.
    std::vector<char> has_residue;
};

/// Computes the rest from `fastest` and `columns`. `column` is by sequence.
void pass_up(const Tree& tree, std::span<const StateSet> column, std::span<const double> lengths,
             Uniformised& pass);

}  // namespace esr::inline reconstruct
