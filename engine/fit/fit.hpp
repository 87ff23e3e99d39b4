#pragma once

#include <functional>

#include "engine/core/alignment.hpp"
#include "engine/core/tree.hpp"
#include "engine/tasks/executor.hpp"
#include "models/partition.hpp"

namespace esr::inline fit {

/// What is to be fitted. The tree's tips are matched to the alignment's rows; its lengths and the
/// partition's values are where the fit starts. Missing, zero and negative lengths are allowed, in any unit.
struct Problem {
    Alignment alignment;
    Tree tree;
    Partition partition;          ///< A `Model` stands for one block.
    bool fixed_branches = false;  ///< Needs a length on every branch.

    [[nodiscard]] const Model& model() const { return partition.model(); }
};

struct Convergence {
    bool converged = false;
    int iterations = 0;
    int evaluations = 0;
    double remaining_gain = 0;  ///< The optimiser's estimate of the log-likelihood still to be had.
};

struct Fit {
    Tree tree;  ///< The problem's nodes, with fitted lengths.
    Partition partition;
    double log_likelihood = 0;
    int free_parameters = 0;  ///< k in AIC and BIC.
    Convergence convergence;

    [[nodiscard]] const Model& model() const { return partition.model(); }
};

/// Lets a long fit go on after a restart, to the same bits.
struct FitCheckpoint {
    Bytes resume;  ///< The last state saved for this problem by this version of the program, or empty.
    std::function<void(const Bytes& state, const Convergence& so_far)>
        save;  ///< Called after each iteration.
};

/// Maximum likelihood over every free parameter: the highest peak that a search finds. The result does not
/// depend on the executor.
Fit fit_model(Executor& executor, const Problem& problem, const FitCheckpoint& checkpoint = {});

/// Stops within about 0.01 of the nearest peak: enough to rank trees by, but not to report.
Fit fit_roughly(Executor& executor, const Problem& problem);

/// As `fit_roughly`, but under many profiles it may end 1 below the peak, and gives the log-likelihood only
/// roughly. That is enough for predictions.
Fit fit_quickly(Executor& executor, const Problem& problem);

/// Throws `InputError` unless the log-likelihood is finite.
void require_possible(const Partition& partition, double log_likelihood);

double aic(const Fit& fitted);
double bic(const Fit& fitted, int columns);

/// The problem with a start that depends on its alignment and its topology alone. The lengths and the values
/// that came with it were usually estimated from residues that a fold hides. Fixed ones stay.
Problem with_own_start(Executor& executor, Problem problem);

}  // namespace esr::inline fit
