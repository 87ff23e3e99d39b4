#include "engine/analysis/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "engine/analysis/descriptive.hpp"
#include "engine/analysis/mistakes.hpp"
#include "models/vectors.hpp"

namespace esr::inline analysis {
namespace {

/// The cells that every model has scored, by column. Columns without any are left empty.
using CellsByColumn = std::vector<std::vector<std::size_t>>;

CellsByColumn common_cells(int columns, std::span<const CellScores> models) {
    CellsByColumn cells(columns);
    for (std::size_t cell = 0; cell < models.front().log_probability.size(); ++cell) {
        const auto lacks = [&](const CellScores& model) { return std::isnan(model.log_probability[cell]); };
        if (std::ranges::none_of(models, lacks)) cells[cell % columns].push_back(cell);
    }
    return cells;
}

void compare(RankedModel& entry, const CellScores& model, const CellScores& first, const CellsByColumn& cells,
             const std::vector<double>& entropies) {
    // The residues of a column share its history, so their differences are summed before they are squared.
    std::vector<double> differences;
    std::vector<double> own;
    std::vector<double> first_own;
    for (std::size_t column = 0; column < cells.size(); ++column) {
        if (cells[column].empty()) continue;
        double& difference = differences.emplace_back();
        for (const std::size_t cell : cells[column]) {
            difference += model.log_probability[cell] - first.log_probability[cell];
            if (model.mistake[cell] == first.mistake[cell]) continue;
            (model.mistake[cell] != 0 ? own : first_own).push_back(entropies[column]);
        }
    }
    const auto count = static_cast<double>(differences.size());
    entry.standard_error = std::sqrt(ratio_or_undefined(count * sum_of_squares(differences), count - 1));
    entry.worse =
        count >= kLeastColumnsToCompare && -entry.difference > std::max(1.0, 2 * entry.standard_error);
    entry.own_mistakes = static_cast<int>(own.size());
    entry.first_models_own_mistakes = static_cast<int>(first_own.size());
    entry.own_entropy = median_of(std::move(own));
    entry.first_models_own_entropy = median_of(std::move(first_own));
}

int columns_with_cells(const ScoredCells& cells, int columns) {
    std::vector<std::uint8_t> used(columns);
    for (std::size_t cell = 0; cell < cells.size(); ++cell) used[cell % columns] |= cells[cell];
    return static_cast<int>(std::ranges::count(used, 1));
}

}  // namespace

ScoredCells scored_cells(const Alignment& alignment, const SchemeResults& results) {
    ScoredCells cells(results.done.size());
    for (int sequence = 0; sequence < alignment.sequences(); ++sequence) {
        for (int column = 0; column < alignment.columns(); ++column) {
            const std::size_t cell = results.index(sequence, column);
            cells[cell] = results.done[cell] != 0 && alignment.state(sequence, column) >= 0 ? 1 : 0;
        }
    }
    return cells;
}

Comparison comparable_models(int columns, std::span<const std::span<const std::uint8_t>> scored) {
    const auto counts = vector_of(scored, [](auto cells) { return std::ranges::count(cells, 1); });
    auto order = counting<std::size_t>(scored.size());
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t model) { return counts[model]; });

    Comparison comparison;
    for (const std::size_t model : order) {
        if (counts[model] == 0) break;
        ScoredCells common(scored[model].begin(), scored[model].end());
        if (!comparison.models.empty())
            std::ranges::transform(common, comparison.cells, common.begin(), std::bit_and<std::uint8_t>());
        const int common_columns = columns_with_cells(common, columns);
        const bool has_half = 2 * std::ranges::count(common, 1) >= std::ranges::count(comparison.cells, 1);
        if (!has_half && (comparison.models.size() > 1 || common_columns < kLeastColumnsToCompare)) continue;
        comparison.models.push_back(model);
        comparison.cells = std::move(common);
        comparison.columns = common_columns;
    }
    std::ranges::sort(comparison.models);
    return comparison;
}

CellScores score_cells(const Alignment& alignment, const SchemeResults& results) {
    CellScores scores{std::vector(results.done.size(), kUndefined),
                      std::vector<std::uint8_t>(results.done.size()),
                      std::vector<float>(results.done.size())};
    for (int sequence = 0; sequence < alignment.sequences(); ++sequence) {
        for (const auto& [distribution, column, truth, best] :
             scored_residues(alignment, results, sequence)) {
            const std::size_t cell = results.index(sequence, column);
            scores.log_probability[cell] = floored_log(distribution[truth]);
            scores.mistake[cell] = best != truth;
            scores.top_probability[cell] = distribution[best];
        }
    }
    return scores;
}

Ranking rank_models(const Alignment& alignment, std::span<const CellScores> models) {
    Ranking ranking;
    if (models.empty()) return ranking;
    const CellsByColumn cells = common_cells(alignment.columns(), models);
    for (const auto& column : cells) {
        ranking.residues += std::ssize(column);
        ranking.columns += column.empty() ? 0 : 1;
    }
    for (int model = 0; model < std::ssize(models); ++model) {
        RankedModel& entry = ranking.models.emplace_back(RankedModel{.model = model});
        for (const auto& column : cells) {
            for (const std::size_t cell : column) {
                entry.log_probability += models[model].log_probability[cell];
                entry.average_probability +=
                    models[model].top_probability[cell] / static_cast<double>(ranking.residues);
            }
        }
    }
    std::ranges::stable_sort(ranking.models, std::greater{}, &RankedModel::log_probability);
    const RankedModel first = ranking.models.front();
    const std::vector<double> entropies = column_entropies(alignment);
    for (RankedModel& entry : ranking.models) {
        entry.difference = entry.log_probability - first.log_probability;
        compare(entry, models[entry.model], models[first.model], cells, entropies);
    }
    return ranking;
}

void compare_ancestors(RankedModel& tied, const AncestralResidues& first, const AncestralResidues& own) {
    std::vector<double> counts;
    for (const auto& [name, row] : own) {
        const auto other = first.find(name);
        if (other == first.end()) continue;
        const auto differ = [](char a, char b) { return a != b && a != '-' && b != '-' ? 1 : 0; };
        counts.push_back(
            std::inner_product(row.begin(), row.end(), other->second.begin(), 0, std::plus(), differ));
    }
    if (counts.empty()) return;
    tied.mean_ancestor_difference = mean_of(counts);
    tied.most_ancestor_difference = std::ranges::max(counts);
}

}  // namespace esr::inline analysis
