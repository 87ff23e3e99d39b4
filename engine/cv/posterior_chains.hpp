#pragma once

// Real chains for the cells whose importance weights cannot be trusted. Each chain runs with some of those
// cells blank, so the cost is bounded however many they are, and no cell is left with its weights alone.

#include "engine/cv/posterior.hpp"

namespace esr::inline cv {

inline constexpr int kMostBlankChains = 16;
/// One a generation, after the tuning.
inline constexpr int kBlankChainSamples = 200;

struct FlaggedCell {
    Cell cell;
    WeightedCell weighted;
};

/// The cells of each chain. Cells of one column, and then of one sequence, bear on the same branches, so they
/// go to different chains where they can. Mates stay together.
std::vector<std::vector<FlaggedCell>> deal_to_chains(const Alignment& alignment,
                                                     const std::vector<FlaggedCell>& flagged);

/// With gaps in these cells and their mates, and with any counted frequencies counted again.
Posterior without_cells(Posterior posterior, std::span<const Cell> cells);

/// Each cell's mean distribution over one run's samples of `blank`, given the rest of its column in
/// `alignment`.
std::vector<Prediction> average_over(const Alignment& alignment, const Posterior& blank,
                                     const std::vector<Sample>& samples, std::span<const Cell> cells);

/// Runs a chain for each group, and hands its cells to `sink`. Each has the chain's prediction or that of its
/// weights, whichever gives the true residue less, and is marked as not converged.
void run_blank_chains(Executor& executor, const PosteriorSamples& sampled,
                      const std::vector<std::vector<FlaggedCell>>& groups,
                      const std::function<void(const std::vector<Prediction>&)>& sink);

}  // namespace esr::inline cv
