#include "engine/fit/fit.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/error.hpp"
#include "engine/fit/peaks.hpp"
#include "engine/fit/serialise.hpp"
#include "engine/fit/tiles.hpp"

namespace esr {
namespace {

/// A task is one tile at one point.
TaskFunction prepare_tiles(const Bytes& context) {
    Problem problem;
    from_bytes(context, problem);
    return [space = ParameterSpace(problem), tiles = make_tiles(problem)](const Bytes& task) {
        std::size_t tile = 0;
        Point point;
        from_bytes(task, tile, point.x);
        point.gradient.resize(point.x.size());
        add_columns(space, space.at(point.x), tiles[tile].schedule, point);
        return to_bytes(point.value, point.gradient);
    };
}

const JobKind kTiles("likelihood of tiles", prepare_tiles);

void evaluate_on(Job& job, std::size_t tiles, const ParameterSpace& space, Point& point) {
    std::vector<Point> parts(tiles);
    job.run(
        tiles, [&](std::size_t tile) { return to_bytes(tile, point.x); },
        [&](std::size_t tile, const Bytes& result) {
            from_bytes(result, parts[tile].value, parts[tile].gradient);
        });
    point.value = 0;
    point.gradient.assign(point.x.size(), 0);
    for (const Point& part : parts) {
        point.value += part.value;
        add_scaled(point.gradient, 1, part.gradient);
    }
    space.add_penalty(point);
}

/// Few data can leave a direction so flat that only a far smaller gain shows the slope along it.
double final_gain(const Alignment& alignment) {
    const double size = family_size(alignment);
    return std::clamp(1e-9 * size * size * size, kRidgeGain, 1e-9);
}

/// The problem's likelihood, with each evaluation dealt to the workers. Only a search needs its columns.
Surface dealt_surface(Executor& executor, const Problem& problem, const ParameterSpace& space) {
    const std::shared_ptr<Job> job = executor.open(kTiles, to_bytes(problem));
    const int tiles = tile_count(problem, Tiling::narrow);
    return {problem.tree,
            space,
            {},
            [job, tiles, &space](Point& point) { evaluate_on(*job, tiles, space, point); },
            space.bounds()};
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
    for (int j = 0; depth && j < problem.alignment.columns(); ++j)
        surface.columns.push_back(column_states(problem.alignment, j));
    Search search{.point = {space.start()}, .evaluations = 1};
    if (checkpoint.resume.empty()) {
        surface.objective(search.point);
    } else {
        from_bytes(checkpoint.resume, search);
    }
    if (!std::isfinite(search.point.value)) {
        throw InputError(
            "the model " + problem.model.name +
            " gives the alignment probability 0: its rates do not connect the residues of some column");
    }
    const auto save = [&](const Search& now, double gain) {
        if (checkpoint.save) checkpoint.save(to_bytes(now), {false, now.iterations, now.evaluations, gain});
    };
    // What lies above a peak depends on that peak alone, so the climb's state is all that a restart needs.
    std::vector<Point> left;
    for (;;) {
        const Outcome outcome = maximise(search, surface.objective, space.bounds(), space.rough_metric(),
                                         {.gain = least_gain}, save);
        Surroundings found = depth ? surroundings(surface, search.point, *depth, left) : Surroundings();
        if (!found.higher || search.iterations >= Limits().iterations) {
            const auto is_level = [](const Alternative& other) {
                return other.on_ridge && other.depth < 0.05;
            };
            if (std::ranges::any_of(found.alternatives, is_level)) {
                maximise(search, surface.objective, space.bounds(), space.rough_metric(),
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

}  // namespace

Fit fit(Executor& executor, const Problem& problem, const FitCheckpoint& checkpoint) {
    return fit_until(final_gain(problem.alignment), Depth::higher, executor, problem, checkpoint).highest;
}

Fit fit_roughly(Executor& executor, const Problem& problem) {
    return fit_until(1e-3, std::nullopt, executor, problem, {}).highest;
}

Landscape survey(Executor& executor, const Problem& problem) {
    return fit_until(final_gain(problem.alignment), Depth::contenders, executor, problem, {});
}

double aic(const Fit& fitted) { return 2 * (fitted.free_parameters - fitted.log_likelihood); }

double bic(const Fit& fitted, int columns) {
    return fitted.free_parameters * std::log(columns) - 2 * fitted.log_likelihood;
}

}  // namespace esr
