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

/// Marks the components that become relevant where the hidden residue was the only one of its kind.
void mark_freed(const Baseline& baseline, Holdout holdout, const Tile& tile, std::vector<char>& components) {
    std::vector<Column> columns;
    for (const int j : tile.columns) {
        const Column& column = baseline.columns[j];
        if (holdout.touches(j) && std::ranges::count(column, column[holdout.sequence]) == 1)
            columns.push_back(training_column(baseline, holdout, j));
    }
    if (columns.empty()) return;
    const Schedule schedule = shared_schedule(baseline.problem.tree, columns);
    thread_likelihood().evaluate(schedule, baseline.optimum.mixture, baseline.optimum.lengths);
    mark_relevant(thread_likelihood(), baseline.optimum.mixture, components);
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

Objective training_objective(const Baseline& baseline, Holdout holdout, Components components) {
    struct Part {
        const Tile* tile;
        std::optional<Schedule> changed;
        std::vector<char> components;
    };
    const Setting& optimum = baseline.optimum;
    std::vector<Part> parts;
    for (const Tile& tile : baseline.tiles) {
        Part part{&tile,
                  {},
                  std::vector<char>(optimum.mixture.components.size(),
                                    static_cast<char>(components == Components::all))};
        for (const int j : tile.columns) baseline.mark_relevant(j, part.components);
        if (std::ranges::any_of(tile.columns, [&](int j) { return holdout.touches(j); })) {
            std::vector<Column> columns;
            for (const int j : tile.columns) columns.push_back(training_column(baseline, holdout, j));
            part.changed = shared_schedule(baseline.problem.tree, columns);
            // A hidden residue may be all that ruled a slow component out.
            if (components == Components::relevant && holdout.sequence != kNone) {
                mark_freed(baseline, holdout, tile, part.components);
            }
        }
        parts.push_back(std::move(part));
    }
    return [&baseline, parts = std::move(parts)](Point& point) {
        Setting setting = baseline.space.at(point.x);
        const Mixture whole = setting.mixture;
        point.value = 0;
        point.gradient.assign(point.x.size(), 0);
        for (const Part& part : parts) {
            setting.mixture = subset(whole, part.components);
            add_columns(baseline.space, setting, part.changed ? *part.changed : part.tile->schedule, point);
        }
        baseline.space.add_penalty(point);
    };
}

}  // namespace esr
