#include "engine/cv/posterior.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/core/parts.hpp"
#include "engine/fit/frequencies.hpp"
#include "engine/mcmc/convergence.hpp"
#include "engine/mcmc/sampler.hpp"
#include "engine/numeric/pareto_smoothing.hpp"
#include "engine/tasks/stop.hpp"
#include "engine/tasks/task_kind.hpp"

namespace esr::inline cv {
namespace {

constexpr double kBytesPerTask = 64e6;
/// Enough to make up for building each sample's matrices anew in every task.
constexpr int kMostColumnsPerTask = 8;

/// The logarithm of a harmonic mean is too high by about half its variance. That is about 1 over the weights'
/// effective number, of which Lartillot (2023, Syst Biol 72:616) asks for 10.
constexpr double kLargestVariance = 0.1;

/// Counted frequencies saw the residue, and no weight undoes that. So the cells that show one letter under
/// one model are predicted with frequencies that lack one count of it, as in a site fold.
struct Recount {
    int model = 0;
    StateVector frequencies{};
    std::vector<Cell> cells;
    std::vector<std::size_t> places;  ///< Of those, among the task's.
};

/// By model; empty where the frequencies are not counted.
std::vector<StateCounts> counts_by_model(const Posterior& posterior) {
    const Partition& partition = posterior.partition;
    return vector_of(counting(partition.models.size()), [&](int model) {
        return is_counted(partition.models[model].frequency_mode)
                   ? count_states(posterior.alignment, &partition, model)
                   : StateCounts();
    });
}

std::vector<Recount> plan_recounts(const Posterior& posterior, const std::vector<StateCounts>& counts,
                                   const std::vector<Cell>& cells) {
    std::map<std::pair<int, StateSet>, Recount> recounts;
    for (std::size_t place = 0; place < cells.size(); ++place) {
        const int model = posterior.partition.model_of(cells[place].column);
        const StateSet states = posterior.alignment.states(cells[place].sequence, cells[place].column);
        if (counts[model].empty() || states == kAnyState) continue;
        Recount& recount = recounts[{model, states}];
        if (recount.cells.empty()) {
            StateCounts without = counts[model];
            --without[states];
            ++without[kAnyState];
            recount = {model, counted_frequencies(without, posterior.partition.models[model].frequency_mode)};
        }
        recount.cells.push_back(cells[place]);
        recount.places.push_back(place);
    }
    return vector_of(recounts, [](const auto& entry) { return entry.second; });
}

/// One cell under every sample.
struct CellSamples {
    std::vector<double> log_ratios;  ///< -ln q_s of all that is hidden.
    std::vector<Distribution> distributions;
};

WeightedCell weigh(const CellSamples& cell, int runs) {
    const std::size_t count = cell.log_ratios.size();
    const double efficiency =
        relative_efficiency(vector_of(cell.log_ratios, [](double own) { return std::exp(-own); }), runs);
    const auto [weights, shape] = pareto_smooth(cell.log_ratios, efficiency);
    StateVector sum{};
    // As w_s q_s(x) is constant, Vehtari et al.'s variance of a weighted mean comes down to this.
    double variance = 0;
    for (std::size_t s = 0; s < count; ++s) {
        for (int a = 0; a < kStates; ++a) sum[a] += weights[s] * cell.distributions[s][a];
        variance += std::pow(weights[s] - 1.0 / count, 2) / efficiency;
    }
    return {to_distribution(normalised(sum)), static_cast<float>(shape),
            static_cast<float>(std::sqrt(variance)),
            static_cast<int>(std::ranges::max_element(cell.log_ratios) - cell.log_ratios.begin()),
            shape >= shape_limit(count) || variance > kLargestVariance};
}

std::vector<WeightedCell> weigh_task(const PosteriorSamples& sampled, const std::vector<StateCounts>& counts,
                                     const std::vector<Cell>& cells) {
    const Alignment& alignment = sampled.posterior.alignment;
    // A residue's mate is hidden with it, so its ratio enters the weight. Hiding a gap hides nothing.
    std::vector<Cell> hidden = cells;
    std::vector<std::size_t> owners = counting<std::size_t>(cells.size());
    for (std::size_t place = 0; place < cells.size(); ++place) {
        const auto [sequence, column] = cells[place];
        if (alignment.mate(column) == kNone || alignment.states(sequence, column) == kAnyState) continue;
        hidden.push_back({sequence, alignment.mate(column)});
        owners.push_back(place);
    }
    const std::vector<Recount> recounts = plan_recounts(sampled.posterior, counts, cells);
    const std::size_t count = sampled.samples.size();
    std::vector<CellSamples> all(cells.size(),
                                 {std::vector<double>(count), std::vector<Distribution>(count)});
    for (std::size_t s = 0; s < count; ++s) {
        throw_if_stopped();
        const Tree& tree = sampled.samples[s].tree;
        Partition partition = partition_of(sampled.posterior, sampled.samples[s]);
        const std::vector<Distribution> given = conditional_distributions(alignment, tree, partition, hidden);
        for (std::size_t k = 0; k < hidden.size(); ++k)
            all[owners[k]].log_ratios[s] -= log_probability_of(alignment, hidden[k], given[k]);
        for (std::size_t place = 0; place < cells.size(); ++place) all[place].distributions[s] = given[place];
        for (const auto& [model, frequencies, own, places] : recounts) {
            partition.models[model].classes.front().frequencies = frequencies;
            const std::vector<Distribution> again =
                conditional_distributions(alignment, tree, partition, own);
            for (std::size_t k = 0; k < own.size(); ++k) all[places[k]].distributions[s] = again[k];
        }
    }
    return vector_of(all, [&](const CellSamples& cell) { return weigh(cell, sampled.runs); });
}

Task<std::vector<Cell>, std::vector<WeightedCell>> prepare_weights(PosteriorSamples sampled) {
    std::vector<StateCounts> counts = counts_by_model(sampled.posterior);
    return [counts = std::move(counts), sampled = std::move(sampled)](const std::vector<Cell>& cells) {
        return weigh_task(sampled, counts, cells);
    };
}

const TaskKind kWeights("leave-one-out weights", prepare_weights);

std::size_t pieces(int length, int size) { return (length + size - 1) / size; }

}  // namespace

PosteriorSamples pool_samples(Posterior posterior, std::vector<std::vector<Sample>> by_run) {
    PosteriorSamples sampled{std::move(posterior), {}, static_cast<int>(by_run.size())};
    std::size_t each = kMostToWeigh / std::max<std::size_t>(by_run.size(), 1);
    for (const std::vector<Sample>& run : by_run) each = std::min(each, run.size());
    for (std::vector<Sample>& run : by_run)
        for (std::size_t k = 0; k < each; ++k)
            sampled.samples.push_back(std::move(run[k * run.size() / each]));
    return sampled;
}

CellGrid::CellGrid(const PosteriorSamples& sampled)
    : CellGrid(sampled.posterior.alignment,
               static_cast<int>(kBytesPerTask / (sizeof(Distribution) + sizeof(double)) /
                                std::max(sampled.samples.size(), kFewestToWeigh))) {}

CellGrid::CellGrid(const Alignment& alignment, int most_cells)
    : sequences_(alignment.sequences()),
      columns_(alignment.columns()),
      height_(pieces(sequences_, pieces(sequences_, most_cells))),
      width_(std::min({most_cells / height_, kMostColumnsPerTask, columns_})) {}

std::size_t CellGrid::tasks() const { return pieces(sequences_, height_) * pieces(columns_, width_); }

std::vector<Cell> CellGrid::cells(std::size_t task) const {
    const std::size_t bands = pieces(sequences_, height_);
    const auto top = static_cast<int>(task % bands * height_), left = static_cast<int>(task / bands * width_);
    std::vector<Cell> cells;
    for (int column = left; column < std::min(left + width_, columns_); ++column)
        for (int row = top; row < std::min(top + height_, sequences_); ++row) cells.push_back({row, column});
    return cells;
}

void weigh_cells(Executor& executor, const PosteriorSamples& sampled, const CellGrid& grid,
                 TaskRecord<std::vector<WeightedCell>>& record) {
    kWeights.open(executor, sampled).run_missing(record, task_range(0, grid.tasks()), [&](std::size_t task) {
        return grid.cells(task);
    });
}

std::vector<Distribution> conditional_distributions(const Alignment& alignment, const Tree& tree,
                                                    const Partition& partition, std::span<const Cell> cells) {
    std::map<int, std::vector<int>> columns_by_block;
    for (const Cell cell : cells) {
        std::vector<int>& columns = columns_by_block[partition.block_of(cell.column)];
        if (std::ranges::find(columns, cell.column) == columns.end()) columns.push_back(cell.column);
    }
    const std::vector<int> tips = tips_by_sequence(tree);
    std::vector<Distribution> result(cells.size());
    for (const auto& [index, columns] : columns_by_block) {
        const Block& block = partition.blocks[index];
        const std::vector<Reconstruction> nodes =
            marginal_reconstructions(inline_executor(), select_columns(alignment, columns),
                                     block_tree(tree, block), partition.models[block.model]);
        for (std::size_t k = 0; k < cells.size(); ++k) {
            const auto place = std::ranges::find(columns, cells[k].column);
            if (place != columns.end()) result[k] = nodes[tips[cells[k].sequence]][place - columns.begin()];
        }
    }
    return result;
}

double log_probability_of(const Alignment& alignment, Cell cell, const Distribution& distribution) {
    const StateSet states = alignment.states(cell.sequence, cell.column);
    if (states == kAnyState) return 0;
    float sum = 0;
    for (int a = 0; a < kStates; ++a) sum += ((states >> a) & 1U) != 0 ? distribution[a] : 0;
    return floored_log(sum);
}

double relative_efficiency(std::span<const double> values, int runs) {
    const std::size_t each = values.size() / runs;
    const auto chains = vector_of(counting<std::size_t>(runs), [&](std::size_t run) {
        const std::span<const double> own = values.subspan(run * each, each);
        return std::vector(own.begin(), own.end());
    });
    // Values that never change have no effective number.
    const double efficiency = effective_size(chains) / static_cast<double>(values.size());
    return efficiency > 0 ? std::min(efficiency, 1.0) : 1;
}

MemoryNeed posterior_memory(const PosteriorSamples& sampled) {
    const Sample& one = sampled.samples.front();
    const double node =
        2 * sizeof(int) + sizeof(std::string) + sizeof(double) * (1 + one.part_lengths.size());
    const double sample = sizeof(Sample) + node * one.tree.size() + sizeof(double) * one.values.size();
    // The samples exist as objects, as a message, as a stream of that, and as the workers' copy.
    return {1e7 + 4 * sample * sampled.samples.size(), kBytesPerTask + chain_bytes(sampled.posterior)};
}

}  // namespace esr::inline cv
