#include "engine/cv/posterior_chains.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/fit/frequencies.hpp"
#include "engine/mcmc/sampler.hpp"
#include "engine/tasks/stop.hpp"
#include "engine/tasks/task_kind.hpp"

namespace esr::inline cv {
namespace {

/// Not a seed that a user would give the chain that is being checked.
constexpr std::uint64_t kSeed = 0x626c616e6b000000;

struct BlankChain {
    std::vector<FlaggedCell> cells;
    Sample start;
};

std::vector<Prediction> run_chain(const BlankChain& chain, const Posterior& posterior) {
    const Alignment& alignment = posterior.alignment;
    const std::vector<Cell> cells = vector_of(chain.cells, &FlaggedCell::cell);
    const Posterior blank = without_cells(posterior, cells);
    const std::uint64_t seed = kSeed +
                               static_cast<std::uint64_t>(cells.front().sequence) * alignment.columns() +
                               cells.front().column;
    const std::vector<Sample> samples =
        draw_samples(inline_executor(), blank, {.seed = seed, .runs = 1, .sample_every = 1},
                     kBlankChainSamples, &chain.start)
            .front();
    std::vector<Prediction> predictions = average_over(alignment, blank, samples, cells);
    for (std::size_t k = 0; k < cells.size(); ++k) {
        const WeightedCell& weighted = chain.cells[k].weighted;
        Prediction& own = predictions[k];
        if (log_probability_of(alignment, own.cell, weighted.probabilities) <
            log_probability_of(alignment, own.cell, own.probabilities)) {
            own.probabilities = weighted.probabilities;
            own.error_estimate = weighted.error;
        }
        own.steps = kTuningGenerations + kBlankChainSamples;
        own.converged = false;
    }
    return predictions;
}

const TaskKind kBlankChains("chains with cells blank", run_chain);

/// The Monte Carlo standard error of the logarithm of the values' mean.
double relative_error(const std::vector<double>& values) {
    double variance = 0;
    for (const double share : normalised(values)) variance += std::pow(share - 1.0 / values.size(), 2);
    return std::sqrt(variance / relative_efficiency(values, 1));
}

}  // namespace

std::vector<std::vector<FlaggedCell>> deal_to_chains(const Alignment& alignment,
                                                     const std::vector<FlaggedCell>& flagged) {
    std::vector<std::vector<FlaggedCell>> groups(kMostBlankChains);
    std::vector<std::array<int, kMostBlankChains>> in_column(alignment.columns()),
        in_sequence(alignment.sequences());
    std::map<Cell, int> chains;
    for (const FlaggedCell& one : flagged) {
        const int sequence = one.cell.sequence, column = one.cell.column;
        const auto crowding = [&](int chain) {
            return std::tuple(in_column[column][chain], in_sequence[sequence][chain], groups[chain].size());
        };
        const auto mate = chains.find({sequence, alignment.mate(column)});
        const int chain =
            mate != chains.end() ? mate->second : std::ranges::min(counting(kMostBlankChains), {}, crowding);
        chains[one.cell] = chain;
        groups[chain].push_back(one);
        ++in_column[column][chain];
        ++in_sequence[sequence][chain];
    }
    std::erase_if(groups, [](const auto& group) { return group.empty(); });
    return groups;
}

Posterior without_cells(Posterior posterior, std::span<const Cell> cells) {
    Alignment& alignment = posterior.alignment;
    for (const auto [sequence, column] : cells) {
        alignment.rows[sequence][column] = '-';
        if (const int mate = alignment.mate(column); mate != kNone) alignment.rows[sequence][mate] = '-';
    }
    Partition& partition = posterior.partition;
    for (int index = 0; index < std::ssize(partition.models); ++index) {
        Model& model = partition.models[index];
        if (is_counted(model.frequency_mode))
            model.classes.front().frequencies =
                counted_frequencies(count_states(alignment, &partition, index), model.frequency_mode);
    }
    return posterior;
}

std::vector<Prediction> average_over(const Alignment& alignment, const Posterior& blank,
                                     const std::vector<Sample>& samples, std::span<const Cell> cells) {
    std::vector<StateVector> sums(cells.size());
    std::vector<std::vector<double>> of_truth(cells.size());
    for (const Sample& sample : samples) {
        throw_if_stopped();
        const std::vector<Distribution> given =
            conditional_distributions(alignment, sample.tree, partition_of(blank, sample), cells);
        for (std::size_t k = 0; k < cells.size(); ++k) {
            for (int a = 0; a < kStates; ++a) sums[k][a] += given[k][a];
            of_truth[k].push_back(std::exp(log_probability_of(alignment, cells[k], given[k])));
        }
    }
    return vector_of(counting(cells.size()), [&](int k) {
        return Prediction{cells[k], to_distribution(normalised(sums[k])), 0,
                          static_cast<float>(relative_error(of_truth[k]))};
    });
}

void run_blank_chains(Executor& executor, const PosteriorSamples& sampled,
                      const std::vector<std::vector<FlaggedCell>>& groups,
                      const std::function<void(const std::vector<Prediction>&)>& sink) {
    // Every sample saw the residues. So a chain starts from the one that favours its worst cell least.
    const auto make = [&](std::size_t group) {
        const FlaggedCell worst =
            std::ranges::max(groups[group], {}, [](const FlaggedCell& one) { return one.weighted.error; });
        return BlankChain{groups[group], sampled.samples.at(worst.weighted.heaviest)};
    };
    kBlankChains.open(executor, sampled.posterior)
        .run(groups.size(), make, [&](std::size_t, const std::vector<Prediction>& cells) { sink(cells); });
}

}  // namespace esr::inline cv
