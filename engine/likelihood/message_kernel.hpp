#pragma once

#include <span>
#include <vector>

#include "engine/likelihood/kernel.hpp"

// The vectorised steps of the incremental likelihood. As in the main kernel, a branch maps x to
// x + U (m * U^-1 x). A row is one column under one component.

namespace esr::inline likelihood::kernel {

/// Consecutive rows of one component.
struct Run {
    const Eigensystem* system;
    double rate;
    int first;
    int count;
};
using Runs = std::span<const Run>;

/// Each row is 2^(kScaleBits * scale) times its true value.
inline constexpr int kScaleBits = 128;
struct Partial {
    std::vector<Row> rows;
    std::vector<int> scales;
};

/// Rounding can leave a column that is all but impossible at or under zero.
inline constexpr double kLeastLikelihood = 1e-300;

struct Slopes {
    double value, first, second;
};

/// Twenty lengths or places fill the registers as twenty states do, and so cost one product for each row.
using Grid = StateVector;

/// For each eigenvalue of one run, m at each length of a grid.
using GridDecay = std::array<Row, kStates>;

/// The steps, as compiled for one instruction set.
struct MessageSteps {
    /// The product of two messages, rescaled.
    void (*meet)(const Partial& a, const Partial& b, Partial& out);

    /// U^-1 x.
    void (*to_eigenbasis)(Runs runs, const Row* x, Row* coordinates);

    /// What x becomes across a branch.
    void (*carry)(Runs runs, const Row* x, const Row* coordinates, double length, Row* message);

    /// A row's likelihood on the branch between a and b is `at_zero` + the sum of `terms` * m.
    void (*branch_terms)(Runs runs, const Row* a, const Row* a_coordinates, const Row* b,
                         const Row* b_coordinates, double* at_zero, Row* terms);

    /// That likelihood, and its derivatives by the length.
    void (*branch_slopes)(Runs runs, const double* at_zero, const Row* terms, double length, Slopes* out);

    /// Each row's likelihood where two messages meet, with nothing else.
    void (*root_at)(Runs runs, const Row* a, const Row* b, Slopes* out);

    /// Each row's likelihood with `graft` halfway between a and b, roughly: the mean of what enters a branch
    /// and what leaves it stands for what reaches its middle.
    void (*rough_graft)(Runs runs, const Row* graft, const Row* a, const Row* from_a, const Row* b,
                        const Row* from_b, Slopes* out);

    /// The same with `graft` in the middle of each of twenty equal stretches from a to b. Each row's values,
    /// times its factor, are added to the sum of its pattern.
    void (*add_rough_grafts)(Runs runs, const Row* graft, const Row* a, const Row* from_a, const Row* b,
                             const Row* from_b, double length, const double* factors, const int* patterns,
                             Row* sums);

    /// One for each run.
    void (*grid_decay)(Runs runs, const Grid& lengths, GridDecay* out);

    /// Adds each row's likelihood at those lengths, times its factor, to the sum of its pattern.
    void (*add_grids)(Runs runs, const GridDecay* decay, const double* at_zero, const Row* terms,
                      const double* factors, const int* patterns, Row* sums);

    /// The sum of count times logarithm over the patterns. The counts are whole numbers.
    Grid (*sum_logs)(std::span<const double> counts, const Row* likelihoods);

    /// A tip's rows, from its states by row, and their coordinates. These need no product.
    void (*set_tip)(Runs runs, const StateSet* states, Row* x, Row* coordinates);
};

/// For the best one that this processor has.
MessageSteps message_steps();

}  // namespace esr::inline likelihood::kernel
