#include "engine/fit/curvature.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "engine/fit/probes.hpp"
#include "engine/fit/serialise.hpp"
#include "engine/fit/tiles.hpp"

namespace esr {
namespace {

/// The size of a probe, in rough standard errors of each parameter that it moves.
constexpr double kProbeSize = 1e-5;
constexpr int kColumnsPerTask = 16;

/// Which gradients a probe takes: the plain one, the branches' under the optimum's posteriors, or both.
struct Probe {
    std::vector<int> moved;
    Vector moves;
    bool plain = false;
    bool fixed_posteriors = false;

    template <class Archive>
    void serialize(Archive& archive) {
        archive(moved, moves, plain, fixed_posteriors);
    }
};

struct Response {
    Point plain;
    Vector fixed_posteriors;
};

class Prober {
public:
    Prober(Problem problem, const Vector& x)
        : problem_(std::move(problem)),
          space_(problem_),
          tiles_(make_tiles(problem_)),
          optimum_(space_.at(x)) {
        for (const Tile& tile : tiles_) {
            thread_likelihood().evaluate(tile.schedule, optimum_.mixture, optimum_.lengths);
            posteriors_.push_back(thread_likelihood().posteriors());
        }
    }

    [[nodiscard]] Response respond(const Probe& probe) const {
        Vector x = optimum_.x;
        for (std::size_t k = 0; k < probe.moved.size(); ++k) x[probe.moved[k]] += probe.moves[k];
        const Setting setting = space_.at(x);
        Response response{{x, 0, Vector(x.size())}, Vector(x.size())};
        Likelihood& likelihood = thread_likelihood();
        for (std::size_t t = 0; t < tiles_.size(); ++t) {
            response.plain.value += likelihood.evaluate(tiles_[t].schedule, setting.mixture, setting.lengths);
            if (probe.plain) add_scaled(response.plain.gradient, 1, space_.gradient(likelihood, setting));
            if (probe.fixed_posteriors)
                add_scaled(response.fixed_posteriors, 1, space_.branch_gradient(likelihood, posteriors_[t]));
        }
        space_.add_penalty(response.plain);
        return response;
    }

    /// The scores and the relevant components of some columns.
    [[nodiscard]] Bytes describe_columns(int first) const {
        std::vector<Vector> scores;
        std::vector<char> relevant;
        Likelihood& likelihood = thread_likelihood();
        const std::size_t components = optimum_.mixture.components.size();
        for (int j = first; j < std::min(first + kColumnsPerTask, problem_.alignment.columns()); ++j) {
            const Schedule schedule =
                shared_schedule(problem_.tree, std::array{column_states(problem_.alignment, j)});
            likelihood.evaluate(schedule, optimum_.mixture, optimum_.lengths);
            scores.push_back(space_.gradient(likelihood, optimum_));
            relevant.resize(relevant.size() + components);
            mark_relevant(likelihood, optimum_.mixture, std::span(relevant).last(components));
        }
        return to_bytes(scores, relevant);
    }

private:
    Problem problem_;
    ParameterSpace space_;
    std::vector<Tile> tiles_;
    Setting optimum_;
    std::vector<Vector> posteriors_;
};

/// A task is a probe, or the first of some columns to be scored.
TaskFunction prepare_probes(const Bytes& context) {
    Problem problem;
    Vector x;
    from_bytes(context, problem, x);
    return [prober = std::make_shared<const Prober>(std::move(problem), x)](const Bytes& task) {
        int first_column = kNone;
        Probe probe;
        from_bytes(task, first_column, probe);
        if (first_column != kNone) return prober->describe_columns(first_column);
        const Response response = prober->respond(probe);
        return to_bytes(response.plain, response.fixed_posteriors);
    };
}

const JobKind kProbes("curvature", prepare_probes);

/// The probes in order: none moved, each model parameter, each region, and each set of branches.
struct Plan {
    std::vector<std::vector<int>> neighbours;
    std::vector<Probe> probes;
    std::size_t first_region = 0;
    std::size_t first_set = 0;
};

Plan plan_probes(const Problem& problem, const ParameterSpace& space, const Setting& optimum) {
    const Vector& x = optimum.x;
    const int branches = space.branches().count();
    const auto probe = [&](std::vector<int> moved, bool plain, bool fixed_posteriors) {
        Vector moves;
        for (const int i : moved) moves.push_back(kProbeSize / std::sqrt(space.rough_curvature(i, x[i])));
        return Probe{std::move(moved), std::move(moves), plain, fixed_posteriors};
    };
    Plan plan{branch_neighbours(problem.tree, space.branches(), x), {probe({}, true, true)}};
    for (int i = branches; i < space.size(); ++i) plan.probes.push_back(probe({i}, true, false));
    plan.first_region = plan.probes.size();
    static const int kRegions = getenv("REGIONS") ? atoi(getenv("REGIONS")) : 8;
    std::vector<std::vector<int>> sets = independent_sets(plan.neighbours);
    const bool dense = static_cast<int>(sets.size()) + 2 * kRegions >= branches;
    if (dense) {
        std::vector<int> all(branches);
        std::iota(all.begin(), all.end(), 0);
        plan.neighbours.assign(branches, all);
        sets = independent_sets(plan.neighbours);
    } else if (optimum.mixture.components.size() > 1) {
        // Stretching a whole region is what a change in the columns' rates can mimic best.
        for (std::vector<int>& region : tree_regions(problem.tree, space.branches(), kRegions)) {
            Probe stretch = probe(std::move(region), true, true);
            for (std::size_t k = 0; k < stretch.moved.size(); ++k)
                stretch.moves[k] = kProbeSize / 10 * x[stretch.moved[k]];
            plan.probes.push_back(std::move(stretch));
        }
    }
    plan.first_set = plan.probes.size();
    for (std::vector<int>& set : sets) plan.probes.push_back(probe(std::move(set), dense, !dense));
    return plan;
}

SparseLowRank assemble(const Plan& plan, const std::vector<Response>& responses, int branches) {
    const Response& base = responses.front();
    const int size = static_cast<int>(base.plain.x.size());
    // Most entries are measured from both sides, and take the mean.
    std::map<std::pair<int, int>, std::pair<double, int>> sums;
    const auto measure = [&](int row, int column, double value) {
        auto& [sum, count] = sums[{std::max(row, column), std::min(row, column)}];
        sum += value;
        ++count;
    };
    std::vector<Vector> directions;
    std::vector<Vector> images;
    for (std::size_t p = 1; p < plan.probes.size(); ++p) {
        const Probe& probe = plan.probes[p];
        const Vector plain = difference(base.plain.gradient, responses[p].plain.gradient);
        const Vector local = difference(base.fixed_posteriors, responses[p].fixed_posteriors);
        if (p < plan.first_region) {
            for (int i = 0; i < size; ++i) measure(i, probe.moved[0], plain[i] / probe.moves[0]);
        } else if (p < plan.first_set) {
            directions.emplace_back(size);
            images.emplace_back(size);
            for (std::size_t k = 0; k < probe.moved.size(); ++k)
                directions.back()[probe.moved[k]] = probe.moves[k] / kProbeSize;
            for (int b = 0; b < branches; ++b) images.back()[b] = (local[b] - plain[b]) / kProbeSize;
        } else {
            for (std::size_t k = 0; k < probe.moved.size(); ++k) {
                const int b = probe.moved[k];
                for (const int near : plan.neighbours[b])
                    measure(near, b, (probe.plain ? plain : local)[near] / probe.moves[k]);
            }
        }
    }
    SparseLowRank matrix{{}, low_rank_factors(directions, images)};
    for (const auto& [place, sum] : sums)
        matrix.entries.push_back({place.first, place.second, sum.first / sum.second});
    return matrix;
}

}  // namespace

Curvature measure_curvature(Executor& executor, const Problem& problem, const Fit& full) {
    const ParameterSpace space(problem);
    const Setting optimum = space.at(space.read(full.tree.length, full.model));
    const Plan plan = plan_probes(problem, space, optimum);
    const std::size_t probes = plan.probes.size();
    const std::size_t columns = problem.alignment.columns();
    std::vector<Response> responses(probes);
    std::vector<float> scores(space.size() * columns);
    const std::size_t components = optimum.mixture.components.size();
    std::vector<char> relevant(columns * components);
    executor.open(kProbes, to_bytes(problem, optimum.x))
        ->run(
            probes + (columns + kColumnsPerTask - 1) / kColumnsPerTask,
            [&](std::size_t task) {
                return task < probes ? to_bytes(kNone, plan.probes[task])
                                     : to_bytes(static_cast<int>(task - probes) * kColumnsPerTask, Probe{});
            },
            [&](std::size_t task, const Bytes& result) {
                if (task < probes)
                    return from_bytes(result, responses[task].plain, responses[task].fixed_posteriors);
                std::vector<Vector> gradients;
                std::vector<char> marks;
                from_bytes(result, gradients, marks);
                std::size_t column = (task - probes) * kColumnsPerTask;
                std::ranges::copy(marks, &relevant[column * components]);
                for (const Vector& gradient : gradients) {
                    for (std::size_t i = 0; i < gradient.size(); ++i)
                        scores[i * columns + column] = static_cast<float>(gradient[i]);
                    ++column;
                }
            });
    return {responses.front().plain, assemble(plan, responses, space.branches().count()), std::move(scores),
            std::move(relevant)};
}

}  // namespace esr
