#include "engine/search/climb.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "engine/core/stop.hpp"

namespace esr {
namespace {

/// A move must gain this much, so that ties cannot cycle.
constexpr double kLeastGain = 0.002;
/// A subtree is tried up to this many branches away, but not beyond a place that loses `kHopeless`.
constexpr int kRadius = 12;
constexpr double kHopeless = 30;
/// Of the places that lose under `kPromising` by the rough score, the best few get their lengths optimised.
constexpr double kPromising = 10;
constexpr std::size_t kTargets = 3;
/// A move that then still loses this much gets no more work.
constexpr double kClose = 2;

/// One end of each branch within `radius` nodes of that of `end`, which comes first; depth first.
std::vector<int> branches_around(const Topology& topology, int end, int radius) {
    std::vector<int> found{end};
    std::vector<std::pair<int, int>> stack{{end, 0}, {topology.across[end], 0}};
    while (!stack.empty()) {
        const auto [at, depth] = stack.back();
        stack.pop_back();
        if (depth > 0) found.push_back(at);
        if (depth == radius || topology.is_tip(at)) continue;
        for (const int exit : {topology.next(at), topology.previous(at)})
            stack.emplace_back(topology.across[exit], depth + 1);
    }
    return found;
}

/// The donor's splits that `own` lacks, grouped where their branches touch.
std::vector<Splits> differing_regions(const Tree& donor, const Splits& own) {
    const std::vector<Split> splits = node_splits(donor);
    std::vector<int> top(donor.size(), donor.root());
    std::map<int, Splits> by_top;
    for (int node = donor.root() - 1; node >= 0; --node) {
        top[node] = own.contains(splits[node]) ? node : top[donor.parent[node]];
        if (top[node] != node) by_top[top[node]][splits[node]] = donor.length[node];
    }
    std::vector<Splits> regions;
    regions.reserve(by_top.size());
    for (auto& entry : by_top) regions.push_back(std::move(entry.second));
    return regions;
}

}  // namespace

Climber::Climber(const SearchData& data, const Topology& start)
    : likelihood_(data, start), value_(likelihood_.log_likelihood(0)), awake_(start.ends()) {}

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

void Climber::smooth_awake() {
    for (const int end : branches_in_order(topology()))
        if (awake_[end] != 0) value_ = likelihood_.optimise(end);
}

double Climber::optimise_around(int end, int radius) {
    for (const int near : branches_around(topology(), end, radius)) likelihood_.optimise(near);
    return likelihood_.optimise(end);
}

Climber::Neighbour Climber::neighbour(int end, bool second) {
    const Topology before = topology();
    likelihood_.interchange(end, second);
    const auto settle = [&] {
        double value = optimise_around(end, 1);
        for (double last = -INFINITY; value - last > kLeastGain / 4 && value > value_ - 10 * kClose;)
            last = std::exchange(value, optimise_around(end, 1));
        return Neighbour{topology(), value};
    };
    Neighbour result = settle();
    // The old lengths tend to collapse the new branch, and can hide a second optimum that equal ones find.
    if (result.log_likelihood > value_ - 10 * kClose) {
        const std::vector<int> five = branches_around(topology(), end, 1);
        double mean = 0;
        for (const int near : five) mean += topology().length[near] / 5;
        for (const int near : five) likelihood_.join(near, topology().across[near], mean);
        Neighbour other = settle();
        if (other.log_likelihood > result.log_likelihood) result = std::move(other);
    }
    likelihood_.assign(before);
    return result;
}

bool Climber::try_interchanges(int end) {
    const Topology before = topology();
    for (const bool second : {false, true}) {
        likelihood_.interchange(end, second);
        double value = likelihood_.optimise(end);
        if (value > value_ - kPromising) value = optimise_around(end, 1);
        if (value > value_ - kClose / 4) value = optimise_around(end, 2);
        if (value > value_ + kLeastGain) {
            value_ = value;
            wake(end, 2);
            return true;
        }
        likelihood_.assign(before);
    }
    return false;
}

std::vector<int> Climber::promising_targets(int end, int gap) {
    const Topology& tree = topology();
    std::vector<std::pair<double, int>> scored;
    std::vector<std::pair<int, int>> stack{{gap, 0}, {tree.across[gap], 0}};
    while (!stack.empty()) {
        const auto [at, depth] = stack.back();
        stack.pop_back();
        if (depth > 0) {
            const double loss = value_ - likelihood_.rough_graft(end, at);
            // The nearest places are interchanges, which have a move of their own.
            if (depth > 1 && loss < kPromising) scored.emplace_back(loss, at);
            if (loss > kHopeless) continue;
        }
        if (depth == kRadius || tree.is_tip(at)) continue;
        for (const int exit : {tree.next(at), tree.previous(at)})
            stack.emplace_back(tree.across[exit], depth + 1);
    }
    std::ranges::sort(scored);
    std::vector<int> targets(std::min(scored.size(), kTargets));
    for (std::size_t k = 0; k < targets.size(); ++k) targets[k] = scored[k].second;
    return targets;
}

bool Climber::try_regrafts(int end, double close, const std::function<bool(double value)>& accept) {
    const Topology before = topology();
    const int gap = likelihood_.prune(end);
    const std::vector<int> targets = promising_targets(end, gap);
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
            wake(gap, 2);
            wake(end, 2);
            return true;
        }
        likelihood_.assign(pruned);
    }
    likelihood_.assign(before);
    return false;
}

std::vector<Climber::Neighbour> Climber::rivals(double loss) {
    std::vector<Neighbour> found;
    const auto collect = [&](double value) {
        if (value > value_ - loss) found.push_back({topology(), value});
        return false;
    };
    for (const int lower : branches_in_order(topology())) {
        throw_if_stopped();
        for (const bool second : {false, true}) {
            if (!topology().is_inner_branch(lower)) continue;
            Neighbour rival = neighbour(lower, second);
            if (rival.log_likelihood > value_ - loss) found.push_back(std::move(rival));
        }
        for (const int end : {lower, topology().across[lower]})
            if (!topology().is_tip(end)) try_regrafts(end, loss + kClose, collect);
    }
    return found;
}

void Climber::climb_awake() {
    const auto gains = [&](double value) { return value > value_ + kLeastGain; };
    while (std::ranges::count(awake_, 1) > 0) {
        smooth_awake();
        for (const int lower : branches_in_order(topology())) {
            throw_if_stopped();
            if (awake_[lower] != 0 && topology().is_inner_branch(lower)) try_interchanges(lower);
            for (const int end : {lower, topology().across[lower]})
                if (std::exchange(awake_[end], 0) != 0 && !topology().is_tip(end))
                    try_regrafts(end, kClose, gains);
        }
    }
}

void Climber::climb() {
    smooth(1);
    std::ranges::fill(awake_, 1);
    climb_awake();
    smooth(0.01);
}

void Climber::fuse(const Tree& donor) {
    for (const Splits& region : differing_regions(donor, split_lengths(to_tree(topology())))) {
        std::vector<Split> key;
        for (const auto& given : region) key.push_back(given.first);
        if (!tried_regions_.insert(key).second) continue;
        const Topology before = topology();
        const double value_before = value_;
        Splits hybrid = region;
        for (const auto& own : split_lengths(to_tree(before))) {
            if (std::ranges::all_of(region,
                                    [&](const auto& given) { return compatible(given.first, own.first); }))
                hybrid.insert(own);
        }
        likelihood_.assign(to_topology(tree_of_splits(hybrid, before.tips)));
        std::vector<int> ends;
        const std::vector<Split> splits = node_splits(to_tree(topology(), &ends));
        for (std::size_t node = 0; node < splits.size(); ++node)
            if (region.contains(splits[node])) wake(ends[node], 2);
        smooth_awake();
        smooth_awake();
        if (value_ > value_before - kPromising) climb_awake();
        std::ranges::fill(awake_, 0);
        const bool differs = robinson_foulds(to_tree(topology()), to_tree(before)) > 0;
        // A large region shifts lengths all over the tree, and a close call needs them.
        if (differs && value_ > value_before - kClose / 2) smooth(0.05);
        if (differs && value_ > value_before + kLeastGain) continue;
        likelihood_.assign(before);
        value_ = value_before;
    }
}

}  // namespace esr
