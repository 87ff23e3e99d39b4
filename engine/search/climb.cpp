#include "engine/search/climb.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/likelihood/float_likelihood.hpp"
#include "engine/tasks/stop.hpp"

namespace esr::inline search {

Climber::Climber(const SitePatterns& data, const Topology& start)
    : own_(std::make_unique<FloatLikelihood>(data, start)),
      likelihood_(*own_),
      value_(likelihood_.log_likelihood(0)),
      awake_(start.ends()) {}

Climber::Climber(MessageTree& likelihood)
    : likelihood_(likelihood), value_(likelihood.log_likelihood(0)), awake_(topology().ends()) {}

void Climber::restore(const Candidate& earlier) {
    likelihood_.assign(earlier.topology);
    value_ = earlier.log_likelihood;
    std::ranges::fill(awake_, 0);
}

void Climber::visit(const Topology& other, int radius) {
    const std::vector<int> added = new_branches(other, topology());
    restore({other, 0});
    value_ = likelihood_.log_likelihood(added.empty() ? 0 : added.front());
    for (const int end : added) wake(end, radius);
}

void Climber::wake(int end, int radius) {
    for (const int near : branches_around(topology(), end, radius))
        awake_[near] = awake_[topology().across[near]] = 1;
}

void Climber::smooth(double tolerance) {
    for (double before = -INFINITY; value_ - before > tolerance;) {
        throw_if_stopped();
        before = value_;
        for (const int end : branches_in_order(topology())) value_ = likelihood_.optimise(end);
    }
}

void Climber::smooth_awake(double tolerance) {
    std::vector<int> ends = branches_in_order(topology());
    std::erase_if(ends, [&](int end) { return awake_[end] == 0; });
    for (bool gaining = !ends.empty(); gaining;) {
        const double before = likelihood_.log_likelihood(ends.front());
        for (const int end : ends) value_ = likelihood_.optimise(end);
        gaining = value_ - before > tolerance;
    }
}

double Climber::optimise_around(int end, int radius) {
    for (const int near : branches_around(topology(), end, radius)) likelihood_.optimise(near);
    return likelihood_.optimise(end);
}

Candidate Climber::neighbour(int end, bool second) {
    const Topology before = topology();
    likelihood_.interchange(end, second);
    const auto settle = [&] {
        double value = optimise_around(end, 1);
        for (double last = -INFINITY; value - last > kLeastGain / 4 && value > value_ - 10 * kClose;)
            last = std::exchange(value, optimise_around(end, 1));
        return Candidate{topology(), value};
    };
    Candidate result = settle();
    // The old lengths tend to collapse the new branch, and can hide a second optimum that equal ones find.
    if (result.log_likelihood > value_ - 10 * kClose) {
        const std::vector<int> five = branches_around(topology(), end, 1);
        double mean = 0;
        for (const int near : five) mean += topology().length[near] / 5;
        for (const int near : five) likelihood_.join(near, topology().across[near], mean);
        Candidate other = settle();
        if (other.log_likelihood > result.log_likelihood) result = std::move(other);
    }
    likelihood_.assign(before);
    return result;
}

void Climber::try_interchanges(int end, const ClimbLimits& limits, const Accept& accept) {
    const Topology before = topology();
    for (const bool second : {false, true}) {
        likelihood_.interchange(end, second);
        double value = likelihood_.optimise(end);
        if (value > value_ - kPromising) value = optimise_around(end, 1);
        if (value > value_ - kClose / 4) value = optimise_around(end, 2);
        if (accept(value)) {
            value_ = value;
            wake(end, limits.wake);
            return;
        }
        likelihood_.assign(before);
    }
}

std::vector<int> Climber::promising_targets(int end, int gap, const ClimbLimits& limits, double loss) {
    const Topology& tree = topology();
    std::vector<std::pair<double, int>> scored;
    std::vector<std::pair<int, int>> stack{{gap, 0}, {tree.across[gap], 0}};
    while (!stack.empty()) {
        const auto [at, depth] = stack.back();
        stack.pop_back();
        if (depth > 0) {
            const double lost = value_ - likelihood_.rough_graft(end, at);
            // The nearest places are interchanges, which have a move of their own.
            if (depth > 1 && lost < loss) scored.emplace_back(lost, at);
            if (lost > limits.cutoff) continue;
        }
        if (depth == limits.radius || tree.is_tip(at)) continue;
        for (const int exit : {tree.next(at), tree.previous(at)})
            stack.emplace_back(tree.across[exit], depth + 1);
    }
    std::ranges::sort(scored);
    std::vector<int> targets(std::min(scored.size(), kTargets));
    for (std::size_t k = 0; k < targets.size(); ++k) targets[k] = scored[k].second;
    return targets;
}

void Climber::try_regrafts(int end, const ClimbLimits& limits, double close, const Accept& accept) {
    const Topology before = topology();
    const int gap = likelihood_.prune(end);
    const std::vector<int> targets =
        promising_targets(end, gap, limits, std::max(kPromising, close + kClose));
    if (!targets.empty()) likelihood_.optimise(gap);
    const Topology pruned = topology();
    for (const int target : targets) {
        likelihood_.graft(end, target);
        likelihood_.optimise(end);
        likelihood_.optimise(pruned.next(end));
        double value = likelihood_.optimise(pruned.previous(end));
        if (value > value_ - close) {
            optimise_around(gap, 1);
            value = optimise_around(end, 2);
        }
        if (accept(value)) {
            value_ = value;
            wake(gap, limits.wake);
            wake(end, limits.wake);
            return;
        }
        likelihood_.assign(pruned);
    }
    likelihood_.assign(before);
}

std::vector<Candidate> Climber::rivals(int branch, double loss) {
    throw_if_stopped();
    std::vector<Candidate> found;
    for (const bool second : {false, true}) {
        if (!topology().is_inner_branch(branch)) continue;
        Candidate rival = neighbour(branch, second);
        if (rival.log_likelihood > value_ - loss) found.push_back(std::move(rival));
    }
    const auto collect = [&](double value) {
        if (value > value_ - loss) found.push_back({topology(), value});
        return false;
    };
    for (const int end : {branch, topology().across[branch]})
        if (!topology().is_tip(end)) try_regrafts(end, {}, loss + kClose, collect);
    return found;
}

void Climber::climb_awake(const ClimbLimits& limits) {
    const auto gains = [&](double value) {
        return value > value_ + kLeastGain && (!limits.allows || limits.allows(topology()));
    };
    for (int pass = 0; pass < kMostPasses && std::ranges::count(awake_, 1) > 0; ++pass) {
        smooth_awake();
        for (const int lower : branches_in_order(topology())) {
            throw_if_stopped();
            if (awake_[lower] != 0 && topology().is_inner_branch(lower))
                try_interchanges(lower, limits, gains);
            for (const int end : {lower, topology().across[lower]})
                if (std::exchange(awake_[end], 0) != 0 && !topology().is_tip(end))
                    try_regrafts(end, limits, kClose, gains);
        }
    }
}

void Climber::climb() {
    smooth(1);
    std::ranges::fill(awake_, 1);
    climb_awake();
    smooth(0.01);
}

Tree climbed(const SitePatterns& data, const Topology& start) {
    Climber climber(data, start);
    climber.climb();
    return to_tree(climber.topology());
}

}  // namespace esr::inline search
