#include "engine/search/explore.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "engine/search/starts.hpp"
#include "engine/search/tuning.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

void try_region(Climber& climber, const Splits& region) {
    const Candidate before = climber.state();
    climber.visit(with_region(before.topology, region), 2);
    climber.smooth_awake(1);
    if (climber.log_likelihood() > before.log_likelihood - kPromising) climber.climb_awake();
    const bool differs = topology_key(climber.topology()) != topology_key(before.topology);
    if (differs && climber.log_likelihood() > before.log_likelihood - kClose)
        smooth_around_changes(climber, before.topology);
    if (!differs || climber.log_likelihood() <= before.log_likelihood + kLeastGain) climber.restore(before);
}

/// A short climb that keeps one of the splits that `home` lacks, and enters no tree that is `visited`.
ClimbLimits away_from(const Topology& topology, const Topology& home, std::set<Key>& visited) {
    const std::vector<Key> keys = split_keys(topology);
    std::set<Key> kept;
    for (const int end : new_branches(topology, home)) kept.insert(keys[end]);
    return {kDetourRadius, kDetourCutoff, 1, [kept, &visited](const Topology& next) {
                return std::ranges::any_of(split_keys(next), [&](Key key) { return kept.contains(key); }) &&
                       visited.insert(topology_key(next)).second;
            }};
}

}  // namespace

std::vector<Splits> differing_regions(const Tree& donor, const Tree& tree) {
    const Splits own = split_lengths(tree);
    const std::vector<Split> splits = node_splits(donor);
    std::vector<int> top(donor.size(), donor.root());
    std::map<int, Splits> by_top;
    for (int node = donor.root() - 1; node >= 0; --node) {
        top[node] = own.contains(splits[node]) ? node : top[donor.parent[node]];
        if (top[node] != node) by_top[top[node]][splits[node]] = donor.length[node];
    }
    return vector_of(by_top, [](auto& entry) { return std::move(entry.second); });
}

Topology with_region(const Topology& topology, const Splits& region) {
    Splits hybrid = region;
    for (const auto& own : split_lengths(to_tree(topology))) {
        if (std::ranges::all_of(region,
                                [&](const auto& given) { return compatible(given.first, own.first); }))
            hybrid.insert(own);
    }
    return to_topology(tree_of_splits(hybrid, topology.tips));
}

void smooth_around_changes(Climber& climber, const Topology& home) {
    // A large region shifts lengths far from it, but in a large tree not everywhere.
    constexpr int kShiftedRadius = 5;
    for (const int end : new_branches(climber.topology(), home)) climber.wake(end, kShiftedRadius);
    climber.smooth_awake(0.05);
    climber.restore(climber.state());
}

void fuse(Climber& climber, std::span<const Tree> donors) {
    std::set<std::vector<Split>> tried;
    for (const Tree& donor : donors) {
        for (const Splits& region : differing_regions(donor, to_tree(climber.topology()))) {
            const std::vector<Split> splits = vector_of(region, &Splits::value_type::first);
            if (tried.insert(splits).second) try_region(climber, region);
        }
    }
}

Tree fused(const SitePatterns& data, const Tree& start, std::span<const Tree> donors) {
    Climber climber(data, to_topology(start));
    climber.smooth(0.01);
    fuse(climber, donors);
    climber.smooth(0.01);
    return to_tree(climber.topology());
}

void climb_away_from(Climber& climber, const Topology& home) {
    std::set<Key> visited;
    climber.climb_awake(away_from(climber.topology(), home, visited));
}

void follow_up(Climber& climber, const Topology& home) {
    for (const int end : new_branches(climber.topology(), home)) climber.wake(end, kFollowedRadius);
    std::set<Key> visited;
    ClimbLimits limits = away_from(climber.topology(), home, visited);
    limits.radius = 0;
    climber.climb_awake(limits);
}

std::vector<Candidate> detours(Climber& climber, std::span<const int> branches, double loss) {
    const Candidate home = climber.state();
    std::set<Key> visited;
    std::vector<Candidate> found;
    for (const int branch : branches) {
        for (const Candidate& rival : climber.rivals(branch, loss)) {
            if (!visited.insert(topology_key(rival.topology)).second) continue;
            found.push_back(rival);
            climber.visit(rival.topology, 1);
            climber.climb_awake(away_from(rival.topology, home.topology, visited));
            if (topology_key(climber.topology()) != topology_key(rival.topology))
                found.push_back(climber.state());
            climber.restore(home);
        }
    }
    return found;
}

Tree other_local_optimum(const Alignment& alignment, const Partition& partition, Random& random) {
    const Topology start = parsimony_start(alignment, random);
    return climbed(likely_patterns(alignment, partition, to_tree(start), kRough), start);
}

Topology ratchet(const SitePatterns& data, const Topology& start, Random& random) {
    const Topology perturbed = [&] {
        const SitePatterns half = random_half(data, random);
        Climber climber(half, start);
        climber.climb();
        return climber.topology();
    }();
    Climber climber(data, start);
    climber.visit(perturbed, 1);
    climber.smooth(1);
    climber.climb_awake();
    return climber.topology();
}

}  // namespace esr::inline search
