#include "engine/analysis/part_ranking.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/core/parts.hpp"
#include "models/vectors.hpp"

namespace esr::inline analysis {
namespace {

CellScores in_columns(const CellScores& all, const Alignment& alignment, const std::vector<int>& columns) {
    CellScores kept;
    for (std::size_t row = 0; row < alignment.rows.size(); ++row) {
        for (const int column : columns) {
            const std::size_t cell = row * alignment.columns() + column;
            kept.log_probability.push_back(all.log_probability[cell]);
            kept.mistake.push_back(all.mistake[cell]);
            kept.top_probability.push_back(all.top_probability[cell]);
        }
    }
    return kept;
}

/// In the cells that every model has scored.
int common_mistakes(const CellScores& own, const std::vector<CellScores>& models) {
    int mistakes = 0;
    for (std::size_t cell = 0; cell < own.mistake.size(); ++cell) {
        const auto lacks = [&](const CellScores& model) { return std::isnan(model.log_probability[cell]); };
        if (std::ranges::none_of(models, lacks)) mistakes += own.mistake[cell];
    }
    return mistakes;
}

}  // namespace

std::vector<PartRanking> rank_by_part(const Run& run, const Ranking& overall, const ReadResults& read,
                                      Scheme scheme) {
    const Alignment& alignment = run.alignment;
    std::vector<PartRanking> parts;
    std::vector<CellScores> scores;
    std::set<std::vector<int>> seen;
    for (const RunModel& model : run.models) {
        for (int block = 0; model.start.has_parts() && block < std::ssize(model.start.blocks); ++block) {
            const std::vector<int> columns = block_columns(model.start, block, alignment.columns());
            if (!seen.insert(columns).second) continue;
            if (scores.empty()) {
                scores = vector_of(overall.models, [&](const RankedModel& ranked) {
                    return score_cells(alignment, read(run.models[ranked.model], scheme));
                });
            }
            const std::vector<CellScores> own =
                vector_of(scores, [&](const CellScores& all) { return in_columns(all, alignment, columns); });
            PartRanking part{model.start.blocks[block].name, alignment.alphabet_of(columns.front()),
                             static_cast<int>(columns.size()),
                             rank_models(select_columns(alignment, columns), own)};
            for (RankedModel& ranked : part.ranking.models) {
                part.mistakes.push_back(common_mistakes(own[ranked.model], own));
                ranked.model = overall.models[ranked.model].model;
            }
            if (part.ranking.residues > 0) parts.push_back(std::move(part));
        }
    }
    return parts;
}

}  // namespace esr::inline analysis
