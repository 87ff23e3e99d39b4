#include "engine/studies/refit/holdout.hpp"

#include <algorithm>
#include <optional>

namespace esr {
namespace {

/// A hidden cell counts as a gap, and a hidden row or column not at all, as in a file without it.
StateCounts training_counts(const Baseline& baseline, Holdout holdout) {
    StateCounts counts = baseline.counts;
    if (holdout.sequence == kNone) {
        for (const StateSet states : baseline.columns[holdout.column]) --counts[states];
    } else if (holdout.column == kNone) {
        for (const Column& column : baseline.columns) --counts[column[holdout.sequence]];
    } else {
        --counts[baseline.columns[holdout.column][holdout.sequence]];
        ++counts[kAnyState];
    }
    return counts;
}

StateVector training_frequencies(const Baseline& baseline, Holdout holdout) {
    return counted_frequencies(training_counts(baseline, holdout), baseline.problem.model.frequency_mode);
}

std::vector<char> relevant_to_tile(const Baseline& baseline, Holdout holdout, const Tile& tile) {
    const Setting& optimum = baseline.optimum;
    std::vector<char> components(optimum.mixture.components.size());
    std::vector<Column> freed;
    for (const int j : tile.columns) {
        baseline.mark_relevant(j, components);
        // A residue that is the only one of its kind may be all that ruled a slow component out.
        const Column& column = baseline.columns[j];
        if (holdout.sequence != kNone && holdout.touches(j) &&
            std::ranges::count(column, column[holdout.sequence]) == 1) {
            freed.push_back(training_column(baseline, holdout, j));
        }
    }
    if (!freed.empty()) {
        const Schedule schedule = shared_schedule(baseline.problem.tree, freed);
        thread_likelihood().evaluate(schedule, optimum.mixture, optimum.lengths);
        mark_relevant(thread_likelihood(), optimum.mixture, components);
    }
    return components;
}

}  // namespace

Column training_column(const Baseline& baseline, Holdout holdout, int j) {
    Column column = baseline.columns[j];
    if (holdout.touches(j) && holdout.sequence == kNone) std::ranges::fill(column, kAnyState);
    if (holdout.touches(j) && holdout.sequence != kNone) column[holdout.sequence] = kAnyState;
    return column;
}

Bounds training_bounds(const Baseline& baseline, Holdout holdout) {
    if (!is_counted(baseline.problem.model.frequency_mode)) return baseline.space.bounds();
    return baseline.space.bounds(training_frequencies(baseline, holdout));
}

bool has_rare_letter(const Baseline& baseline, Holdout holdout) {
    if (!baseline.problem.model.estimate_exchangeabilities) return false;
    StateCounts counts = training_counts(baseline, holdout);
    for (int a = 0; a < kStates; ++a)
        if (counts[StateSet{1} << a] < 4) return true;
    return false;
}

Problem training_problem(const Baseline& baseline, Holdout holdout) {
    Problem problem = baseline.problem;
    for (int j = 0; j < problem.alignment.columns(); ++j) {
        for (int i = 0; holdout.touches(j) && i < problem.alignment.sequences(); ++i) {
            if (holdout.sequence == kNone || holdout.sequence == i) problem.alignment.rows[i][j] = '-';
        }
    }
    if (is_counted(problem.model.frequency_mode)) {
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

Branches training_edges(const Baseline& baseline, Holdout holdout) {
    if (baseline.problem.fixed_branches || holdout.column != kNone) return baseline.space.branches();
    Tree fitted = baseline.problem.tree;
    fitted.length = baseline.optimum.lengths;
    return free_branches(fitted, training_across(baseline, holdout));
}

TileComponents relevant_components(const Baseline& baseline, Holdout holdout) {
    TileComponents components;
    for (const Tile& tile : baseline.tiles) components.push_back(relevant_to_tile(baseline, holdout, tile));
    return components;
}

Objective training_objective(const Baseline& baseline, Holdout holdout, const TileComponents& components) {
    struct Part {
        const Tile* tile;
        std::optional<Schedule> changed;
        std::vector<char> components;
    };

    std::vector<Part> parts;
    for (std::size_t t = 0; t < baseline.tiles.size(); ++t) {
        const Tile& tile = baseline.tiles[t];
        Part part{&tile,
                  {},
                  components.empty() ? std::vector<char>(baseline.optimum.mixture.components.size(), 1)
                                     : components[t]};
        if (std::ranges::any_of(tile.columns, [&](int j) { return holdout.touches(j); })) {
            std::vector<Column> columns;
            for (const int j : tile.columns) {
                // A column of gaps has likelihood 1 only while every component is there.
                if (holdout.sequence != kNone || j != holdout.column)
                    columns.push_back(training_column(baseline, holdout, j));
            }
            if (columns.empty()) continue;
            part.changed = shared_schedule(baseline.problem.tree, columns);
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
