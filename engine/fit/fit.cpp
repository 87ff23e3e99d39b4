#include "engine/fit/fit.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/error.hpp"
#include "engine/fit/peaks.hpp"
#include "engine/fit/representatives.hpp"
#include "engine/fit/tuning.hpp"
#include "engine/fit/turns.hpp"
#include "engine/fit/unlinked.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/categories.hpp"
#include "models/library.hpp"
#include "models/vectors.hpp"

namespace esr::inline fit {
namespace {

Vector entries(const Vector& values, const std::vector<int>& places) {
    return vector_of(places, [&](int i) { return values[i]; });
}

bool takes_turns(const Problem& problem, const ComponentLists& lists) {
    return lists.empty() && has_many_profiles(problem.partition);
}

/// The problem that decides the tiles' width.
Problem tiled(const Problem& problem, const ComponentLists& lists) {
    return takes_turns(problem, lists) ? for_turns(problem) : problem;
}

/// A task is a tile, and the values of its block's parameters. Its result is the gradient by those.
Task<std::pair<std::size_t, Vector>, Point> prepare_tiles(const Problem& problem,
                                                          const ComponentLists& lists) {
    return [space = ParameterSpace(problem).with_counts_held(),
            add = takes_turns(problem, lists) ? add_columns_in_turns : add_columns,
            tiles = make_tiles(tiled(problem, lists), Tiling::narrow, lists)](
               const std::pair<std::size_t, Vector>& task) {
        const Schedule& schedule = tiles[task.first].schedule;
        const int block = schedule.components.front().block;
        const std::vector<int> own = space.parameters_of(block);
        Point point{space.start(), 0, Vector(space.size())};
        for (std::size_t k = 0; k < own.size(); ++k) point.x[own[k]] = task.second[k];
        add(space, space.at(point.x, block), schedule, point);
        return Point{{}, point.value, entries(point.gradient, own)};
    };
}

const TaskKind kTiles("likelihood of tiles", prepare_tiles);

/// Few data can leave a direction so flat that only a far smaller gain shows the slope along it.
double final_gain(const Problem& problem) {
    const double size = family_size(least_residues(problem));
    return std::clamp(1e-9 * size * size * size, kRidgeGain, 1e-9);
}

/// The problem's likelihood, with each evaluation dealt to the workers.
Objective dealt_objective(Executor& executor, const Problem& problem, const ParameterSpace& space,
                          const ComponentLists& lists = {}) {
    return [job = kTiles.open(executor, problem, lists),
            blocks = tile_blocks(tiled(problem, lists), Tiling::narrow, lists), &space](Point& point) {
        std::vector<Point> parts(blocks.size());
        job.run(
            parts.size(),
            [&](std::size_t tile) {
                return std::pair(tile, entries(point.x, space.parameters_of(blocks[tile])));
            },
            [&](std::size_t tile, Point part) { parts[tile] = std::move(part); });
        point.value = 0;
        point.gradient.assign(point.x.size(), 0);
        for (std::size_t tile = 0; tile < parts.size(); ++tile) {
            point.value += parts[tile].value;
            const std::vector<int> own = space.parameters_of(blocks[tile]);
            for (std::size_t k = 0; k < own.size(); ++k) point.gradient[own[k]] += parts[tile].gradient[k];
        }
        space.add_penalty(point);
    };
}

/// Whether the components that were chosen at one point may not serve at another.
bool is_stale(const ParameterSpace& space, const Vector& chosen_at, const Vector& x) {
    const auto [shorter, longer] = std::minmax({tree_length(space, chosen_at), tree_length(space, x)});
    return separation(space, x, chosen_at) >= kStaleMove * space.size() ||
           ((is_long_tree(space, chosen_at) || is_long_tree(space, x)) &&
            longer > std::sqrt(kStretch) * shorter);
}

/// Only a search needs its columns.
Surface dealt_surface(Executor& executor, const Problem& problem, const ParameterSpace& space) {
    Surface surface{problem.tree, space, {}, dealt_objective(executor, problem, space), space.bounds()};
    if (!has_many_profiles(problem.partition)) return surface;
    surface.approximate = [&, last = Approximation()](const Vector& x) mutable -> const Approximation& {
        if (last.objective && !is_stale(space, last.x, x)) return last;
        const ComponentLists lists = representative_components(executor, problem, x, kForFit);
        last = {x, columns_of(problem.alignment, problem.partition, lists),
                dealt_objective(executor, problem, space, lists)};
        return last;
    };
    return surface;
}

/// Most of the way up, without any evaluation of the whole mixture's gradient.
Search rough_start(Executor& executor, const Problem& problem, const ParameterSpace& space) {
    Search search{{space.start()}};
    for (int round = 0; round < 3; ++round) {
        const Objective objective =
            dealt_objective(executor, problem, space,
                            representative_components(executor, problem, search.point.x, kForStart));
        search = {{search.point.x}};
        objective(search.point);
        const double before = search.point.value;
        if (std::isfinite(before))
            maximise(search, objective, space.bounds(), space.rough_metric(), {kRoughStartGain, 50});
        if (!(search.point.value - before > std::min(space.size(), problem.alignment.columns()))) break;
    }
    return search;
}

/// Without a `depth` to search to, the nearest peak.
Landscape fit_until(double least_gain, std::optional<Depth> depth, Executor& executor, const Problem& problem,
                    const FitCheckpoint& checkpoint) {
    const Tree& tree = problem.tree;
    if (problem.fixed_branches &&
        !std::all_of(tree.length.begin(), tree.length.end() - 1, [](double t) { return std::isfinite(t); })) {
        throw InputError("the branch lengths cannot be kept fixed, because the tree does not give them all");
    }
    const ParameterSpace space(problem);
    Surface surface = dealt_surface(executor, problem, space);
    if (depth) surface.columns = columns_of(problem.alignment, problem.partition);
    Search search{.point = {space.start()}, .evaluations = 1};
    if (checkpoint.resume.empty()) {
        if (surface.approximate) {
            search = {{rough_start(executor, problem, space).point.x}};
            for (int round = 0; round < kMostApproaches; ++round) {
                const Vector from = search.point.x;
                approach(surface, search, space.rough_metric(), kApproachGain);
                if (!is_stale(space, from, search.point.x)) break;
            }
        }
        surface.objective(search.point);
    } else {
        search = from_bytes<Search>(checkpoint.resume);
        // Where there is an approximation, the point that it was made at follows the search.
        if (surface.approximate && to_bytes(search).size() < checkpoint.resume.size())
            surface.approximate(from_bytes<std::pair<Search, Vector>>(checkpoint.resume).second);
    }
    if (!std::isfinite(search.point.value)) {
        throw InputError(
            "the model " + problem.partition.name +
            " gives the alignment probability 0: its rates do not connect the residues of some column");
    }
    const auto save = [&](const Search& now, double gain) {
        if (!checkpoint.save) return;
        checkpoint.save(
            surface.approximate ? to_bytes(now, surface.approximate(now.point.x).x) : to_bytes(now),
            {false, now.iterations, now.evaluations, gain});
    };
    // What lies above a peak depends on that peak alone, so the climb's state is all that a restart needs.
    std::vector<Point> left;
    for (;;) {
        const Outcome outcome =
            climb(surface, search, space.bounds(), space.rough_metric(), {.gain = least_gain}, save);
        const bool is_costly = surface.is_costly(search.point.x);
        const auto look_around = is_costly ? approximate_surroundings : surroundings;
        Surroundings found = depth ? look_around(surface, search.point, *depth, left) : Surroundings();
        if (!found.higher || search.iterations >= Limits().iterations) {
            const auto is_level = [](const Alternative& other) {
                return other.on_ridge && other.depth < 0.05;
            };
            if (!is_costly && std::ranges::any_of(found.alternatives, is_level)) {
                climb(surface, search, space.bounds(), space.rough_metric(),
                      {.gain = kRidgeGain, .iterations = search.iterations + 100});
            }
            return {to_fit(problem, space, search, outcome), std::move(found.alternatives)};
        }
        if (found.is_distant) left.push_back(search.point);
        search = {.point = *std::move(found.higher),
                  .iterations = search.iterations + 1,
                  .evaluations = search.evaluations};
    }
}

SubstitutionClass usual_process() { return find_matrix("LG").value_or(SubstitutionClass()); }

Problem without_estimates(Problem problem) {
    if (!problem.fixed_branches) std::ranges::fill(problem.tree.length, NAN);
    for (Block& block : problem.partition.blocks)
        if (block.estimate_speed) block.speed = 1;
    for (Model& model : problem.partition.models) {
        model.start_from_counts = true;
        for (SubstitutionClass& process : model.classes) {
            if (model.estimate_exchangeabilities)
                process.exchangeabilities = usual_process().exchangeabilities;
            if (model.estimate_class_weights)
                process.weight = 1.0 / static_cast<double>(model.classes.size());
        }
        SiteRates& rates = model.site_rates;
        if (rates.estimate_invariable) rates.invariable = kStartingInvariable;
        if (rates.estimate_shape) start_shape(rates);
    }
    return problem;
}

}  // namespace

Fit fit_model(Executor& executor, const Problem& problem, const FitCheckpoint& checkpoint) {
    if (problem.partition.is_unlinked())
        return fit_unlinked(problem, [&](const Problem& part) { return fit_model(executor, part); });
    // By approximations, each step leaves a hundredth of the last one's gain, and costs as much as 25 others.
    const double slack = has_many_profiles(problem.partition) ? 1e6 : 1;
    return fit_until(slack * final_gain(problem), Depth::higher, executor, problem, checkpoint).highest;
}

Fit fit_roughly(Executor& executor, const Problem& problem) {
    if (problem.partition.is_unlinked())
        return fit_unlinked(problem, [&](const Problem& part) { return fit_roughly(executor, part); });
    return fit_until(1e-3, std::nullopt, executor, problem, {}).highest;
}

Fit fit_quickly(Executor& executor, const Problem& problem) {
    if (problem.partition.is_unlinked())
        return fit_unlinked(problem, [&](const Problem& part) { return fit_quickly(executor, part); });
    if (!has_many_profiles(problem.partition)) return fit_roughly(executor, problem);
    const ParameterSpace space(problem);
    return to_fit(problem, space, rough_start(executor, problem, space), {});
}

Landscape survey(Executor& executor, const Problem& problem) {
    const double slack = has_many_profiles(problem.partition) ? 100 : 1;
    return fit_until(slack * final_gain(problem), Depth::contenders, executor, problem, {});
}

double aic(const Fit& fitted) { return 2 * (fitted.free_parameters - fitted.log_likelihood); }

double bic(const Fit& fitted, int columns) {
    return fitted.free_parameters * std::log(columns) - 2 * fitted.log_likelihood;
}

Problem with_own_start(Executor& executor, Problem problem) {
    problem = without_estimates(std::move(problem));
    if (problem.fixed_branches) return problem;
    // One matrix with one rate gives the tree its shape, at a small part of the cost.
    problem.tree =
        fit_roughly(executor, {problem.alignment, problem.tree, Model{.classes = {usual_process()}}}).tree;
    return problem;
}

}  // namespace esr::inline fit
