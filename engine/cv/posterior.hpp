#pragma once

// Leave-one-out predictions from samples of the posterior given all the data.
//
// Let q_s(a) be the probability of state a in a cell, given the rest of its column, under sample s, and x the
// true residue. The likelihood without the cell is the whole one over q_s(x). So the weights w_s = 1 / q_s(x)
// turn the samples into those of the posterior without the cell, topology included, and
//
//     p(a | all other cells) = sum w_s q_s(a) / sum w_s.
//
// Where the samples lack the trees that only the residue rules out, that errs on the flattering side. Such
// cells are flagged, and `posterior_chains.hpp` predicts them again.

#include "engine/cv/cross_validation.hpp"
#include "engine/mcmc/posterior.hpp"
#include "engine/tasks/record.hpp"

namespace esr::inline cv {

/// With fewer samples in all, the tail of the weights is too short to judge them by.
inline constexpr std::size_t kFewestToWeigh = 100;
/// More are thinned. Time and memory grow with them, but the limit on the weights' shape no longer does.
inline constexpr std::size_t kMostToWeigh = 2200;

struct PosteriorSamples {
    Posterior posterior;
    /// After the burn-in, run by run. Every run has as many.
    std::vector<Sample> samples;
    int runs = 1;
};

/// Takes equally many from each run, evenly spaced, and at most `kMostToWeigh` in all.
PosteriorSamples pool_samples(Posterior posterior, std::vector<std::vector<Sample>> by_run);

struct WeightedCell {
    Distribution probabilities{};
    float shape = 0;   ///< Pareto's k of the weights, as in `SmoothedWeights`.
    float error = 0;   ///< The Monte Carlo standard error of ln p(true residue).
    int heaviest = 0;  ///< The sample under which the residue is least probable.
    bool flagged = false;
};

/// The alignment cut into rectangles, one for each task, so that a task's distributions under all samples
/// take a bounded memory.
class CellGrid {
public:
    explicit CellGrid(const PosteriorSamples& sampled);
    CellGrid(const Alignment& alignment, int most_cells);

    [[nodiscard]] std::size_t tasks() const;
    [[nodiscard]] int cells_per_task() const { return height_ * width_; }
    /// Column by column. Those at the alignment's edges have fewer.
    [[nodiscard]] std::vector<Cell> cells(std::size_t task) const;

private:
    int sequences_, columns_, height_, width_;
};

/// Runs the tasks that the record lacks. Each result follows the order of its task's cells.
void weigh_cells(Executor& executor, const PosteriorSamples& sampled, const CellGrid& grid,
                 TaskRecord<std::vector<WeightedCell>>& record);

/// q_s of each cell under one sample's tree and models, from one pass up and down the cells' columns.
std::vector<Distribution> conditional_distributions(const Alignment& alignment, const Tree& tree,
                                                    const Partition& partition, std::span<const Cell> cells);

/// ln of the probability of what the cell shows: 0 for a gap, and a sum over states for an ambiguous letter.
double log_probability_of(const Alignment& alignment, Cell cell, const Distribution& distribution);

/// The effective number of some values over their number, where they come from so many chains in turn.
double relative_efficiency(std::span<const double> values, int runs);

MemoryNeed posterior_memory(const PosteriorSamples& sampled);

}  // namespace esr::inline cv
