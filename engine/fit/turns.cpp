#include "engine/fit/turns.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/fit/representatives.hpp"
#include "engine/fit/tuning.hpp"
#include "engine/likelihood/lane_kernel.hpp"
#include "engine/likelihood/restricted.hpp"
#include "models/vectors.hpp"

namespace esr::inline fit {
namespace {

/// So many messages stay in the cache, where a second pass up would only cost time.
constexpr double kCachedRows = 1e5;

/// Less of a column adds nothing to its gradient. The variable columns have the most patterns, and the fewest
/// components with more.
constexpr double kNoShare = 1e-12;

/// Of one component with the weight 1.
void evaluate_alone(const Schedule& schedule, Component component, std::span<const double> lengths,
                    Mixture& alone) {
    component.weight = 1;
    alone.components.assign(1, component);
    thread_likelihood().evaluate(schedule, alone, lengths);
}

struct Ratios {
    double log_likelihood = 0;
    /// By component, and empty for those of other blocks: its likelihood over the mixture's, in each column.
    std::vector<Vector> by_column;
};

Ratios likelihood_ratios(const Schedule& schedule, const Mixture& mixture, std::span<const double> lengths) {
    Mixture alone{mixture.systems};
    Ratios ratios{0, std::vector<Vector>(mixture.components.size())};
    const std::vector<std::size_t> own = indices_where(mixture.components.size(), [&](std::size_t c) {
        return mixture.components[c].block == schedule.components.front().block;
    });
    for (const std::size_t c : own) {
        evaluate_alone(schedule, mixture.components[c], lengths, alone);
        ratios.by_column[c] = thread_likelihood().column_log_likelihoods();
    }
    for (std::size_t j = 0; j < schedule.components.size(); ++j) {
        double highest = -HUGE_VAL;
        for (const std::size_t c : own)
            if (mixture.components[c].weight > 0) highest = std::max(highest, ratios.by_column[c][j]);
        double sum = 0;
        for (const std::size_t c : own) {
            double& entry = ratios.by_column[c][j];
            // Only a component without weight can be above the highest.
            entry = std::isfinite(highest) ? std::exp(std::min(entry - highest, 200.0)) : 0;
            sum += mixture.components[c].weight * entry;
        }
        for (const std::size_t c : own) ratios.by_column[c][j] /= sum > 0 ? sum : 1;
        ratios.log_likelihood += highest + std::log(sum);
    }
    return ratios;
}

}  // namespace

Problem for_turns(Problem problem) {
    for (Model& model : problem.partition.models) {
        model.classes.resize(1);
        if (problem.tree.size() > kLargeTree) model = {.classes = model.classes};
    }
    return problem;
}

std::vector<Vector> shares_in_turns(const Schedule& schedule, const Mixture& mixture,
                                    std::span<const double> lengths) {
    const std::vector<Vector> ratios = likelihood_ratios(schedule, mixture, lengths).by_column;
    std::vector shares(schedule.components.size(), Vector(ratios.size()));
    for (std::size_t c = 0; c < ratios.size(); ++c)
        for (std::size_t j = 0; j < ratios[c].size(); ++j)
            shares[j][c] = mixture.components[c].weight * ratios[c][j];
    return shares;
}

void add_columns_in_turns(const ParameterSpace& space, const Setting& setting, const Schedule& schedule,
                          Point& point) {
    const std::vector<Component>& components = setting.mixture.components;
    if (schedule.slots * static_cast<double>(components.size()) < kCachedRows)
        return add_columns(space, setting, schedule, point);
    const Ratios ratios = likelihood_ratios(schedule, setting.mixture, setting.lengths);
    Mixture alone{setting.mixture.systems};
    Gradient sums = space.zero_gradient();
    for (std::size_t c = 0; c < components.size(); ++c) {
        if (ratios.by_column[c].empty()) continue;
        const auto share = [&](int j) { return components[c].weight * ratios.by_column[c][j]; };
        const std::vector<int> columns =
            indices_where<int>(schedule.components.size(), [&](int j) { return share(j) > kNoShare; });
        if (!columns.empty()) {
            const Schedule part = restricted(schedule, columns);
            evaluate_alone(part, components[c], setting.lengths, alone);
            thread_likelihood().differentiate(sums, {.columns = vector_of(columns, share)});
        }
        sums.mixture.weights[components[c].index] = sum_of(ratios.by_column[c]);
    }
    point.value += ratios.log_likelihood;
    add_scaled(point.gradient, 1, space.chain(sums, setting));
}

std::vector<Mixture> in_turns(const Mixture& mixture, const ColumnComponents& column) {
    const std::size_t least = column.is_rough ? kernel::kMostLanes : 1;
    std::vector<Mixture> turns;
    for (Component component : mixture.components) {
        if (!column.terms.empty() && column.factor(component) == 0) continue;
        const auto& system = mixture.systems[component.system];
        if (turns.empty() || turns.back().components[0].block != component.block ||
            (turns.back().components.size() >= least &&
             (column.is_rough || turns.back().systems[0] != system)))
            turns.emplace_back();
        Mixture& turn = turns.back();
        if (turn.systems.empty() || turn.systems.back() != system) turn.systems.push_back(system);
        component.system = static_cast<int>(turn.systems.size()) - 1;
        turn.components.push_back(component);
    }
    return turns;
}

std::vector<StateVector> TipRatios::odds() const {
    std::vector<StateVector> sums(ratios.front().size());
    for (const std::vector<StateVector>& component : ratios)
        for (std::size_t tip = 0; tip < sums.size(); ++tip)
            for (int a = 0; a < kStates; ++a) sums[tip][a] += component[tip][a];
    return sums;
}

TipRatios tip_ratios_in_turns(const Schedule& schedule, const Mixture& mixture,
                              std::span<const double> lengths, std::span<const int> tips) {
    Likelihood& likelihood = thread_likelihood();
    TipRatios result;
    Vector logs;  // By component: the log-likelihood of its turn.
    for (const Mixture& one : in_turns(mixture, schedule.components.front())) {
        logs.insert(logs.end(), one.components.size(), likelihood.evaluate(schedule, one, lengths));
        likelihood.distribute();
        std::ranges::copy(likelihood.posteriors(), std::back_inserter(result.posteriors));
        for (int c = 0; c < std::ssize(one.components); ++c)
            result.ratios.push_back(
                vector_of(tips, [&](int tip) { return likelihood.tip_ratios(tip, 0, c); }));
    }
    const double highest = std::ranges::max(logs);
    const Vector weights = vector_of(logs, [&](double own) { return std::exp(own - highest); });
    const double total = dot(weights, result.posteriors);
    for (std::size_t c = 0; c < weights.size(); ++c) {
        const double factor = weights[c] / total;
        result.posteriors[c] *= factor;
        for (StateVector& ratios : result.ratios[c])
            for (double& ratio : ratios) ratio = factor * std::max(ratio, 0.0);
    }
    return result;
}

Objective whole_objective(const Problem& problem, const ParameterSpace& space) {
    if (!has_many_profiles(problem.partition)) {
        return [&space, tiles = make_tiles(problem, Tiling::wide)](Point& point) {
            evaluate_tiles(space, tiles, point);
        };
    }
    return [&space, tiles = make_tiles(for_turns(problem), Tiling::wide)](Point& point) {
        const Setting setting = space.at(point.x);
        point.value = 0;
        point.gradient.assign(point.x.size(), 0);
        for (const Tile& tile : tiles) add_columns_in_turns(space, setting, tile.schedule, point);
        space.add_penalty(point);
    };
}

}  // namespace esr::inline fit
