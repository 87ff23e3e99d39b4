#include "engine/studies/refit/holdout.hpp"

#include <algorithm>
#include <optional>

namespace esr {
namespace {

/// A hidden cell counts as a gap, and a hidden row or column not at all, as in a file without it.
StateVector training_frequencies(const Baseline& baseline, Holdout holdout) {
    StateCounts counts = baseline.counts;
    if (holdout.sequence == kNone) {
        for (const StateSet states : baseline.columns[holdout.column]) --counts[states];
    } else if (holdout.column == kNone) {
        for (const Column& column : baseline.columns) --counts[column[holdout.sequence]];
    } else {
        --counts[baseline.columns[holdout.column][holdout.sequence]];
        ++counts[kAnyState];
    }
    return counted_frequencies(counts);
}

}  // namespace

Column training_column(const Baseline& baseline, Holdout holdout, int j) {
    Column column = baseline.columns[j];
    if (holdout.touches(j) && holdout.sequence == kNone) std::ranges::fill(column, kAnyState);
    if (holdout.touches(j) && holdout.sequence != kNone) column[holdout.sequence] = kAnyState;
    return column;
}

Bounds training_bounds(const Baseline& baseline, Holdout holdout) {
    if (baseline.problem.model.frequency_mode != FrequencyMode::counted) return baseline.space.bounds();
    return baseline.space.bounds(training_frequencies(baseline, holdout));
}

Problem training_problem(const Baseline& baseline, Holdout holdout) {
    Problem problem = baseline.problem;
    for (int j = 0; j < problem.alignment.columns(); ++j) {
        for (int i = 0; holdout.touches(j) && i < problem.alignment.sequences(); ++i) {
            if (holdout.sequence == kNone || holdout.sequence == i) problem.alignment.rows[i][j] = '-';
        }
    }
    if (problem.model.frequency_mode == FrequencyMode::counted) {
        problem.model.frequency_mode = FrequencyMode::fixed;
        problem.model.classes[0].frequencies = training_frequencies(baseline, holdout);
    }
    return problem;
}

std::vector<int> training_across(const Baseline& baseline, Holdout holdout) {
    const Tree& tree = baseline.problem.tree;
    std::vector<int> across = baseline.space.across();
    for (int j = 0; j < static_cast<int>(baseline.columns.size()); ++j) {
        if (!holdout.touches(j)) continue;
        count_across(tree, baseline.columns[j], -1, across);
        count_across(tree, training_column(baseline, holdout, j), 1, across);
    }
    return across;
}

Objective training_objective(const Baseline& baseline, Holdout holdout) {
    std::vector<std::optional<Schedule>> changed;
    for (const Tile& tile : baseline.tiles) {
        changed.emplace_back();
        if (std::ranges::none_of(tile.columns, [&](int j) { return holdout.touches(j); })) continue;
        std::vector<Column> columns;
        for (const int j : tile.columns) columns.push_back(training_column(baseline, holdout, j));
        changed.back() = shared_schedule(baseline.problem.tree, columns);
    }
    return [&baseline, changed = std::move(changed)](Point& point) {
        const Setting setting = baseline.space.at(point.x);
        point.value = 0;
        point.gradient.assign(point.x.size(), 0);
        for (std::size_t t = 0; t < changed.size(); ++t) {
            add_columns(baseline.space, setting, changed[t] ? *changed[t] : baseline.tiles[t].schedule,
                        point);
        }
        baseline.space.add_penalty(point);
    };
}

}  // namespace esr
