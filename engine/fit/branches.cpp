#include "engine/fit/branches.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/likelihood/schedule.hpp"
#include "models/vectors.hpp"

namespace esr::inline fit {
namespace {

double usable(double length) { return std::isfinite(length) && length > 0 ? length : 0; }

}  // namespace

void count_across(const Tree& tree, std::span<const StateSet> column, int weight, std::span<int> across) {
    std::vector<int> below(tree.size());
    for (int node = 0; node < tree.root(); ++node) {
        if (tree.sequence[node] != kNone && column[tree.sequence[node]] != kAnyState) below[node] = 1;
        below[tree.parent[node]] += below[node];
    }
    for (int node = 0; node < tree.root(); ++node)
        across[node] += below[node] > 0 && below[node] < below.back() ? weight : 0;
}

std::vector<int> columns_across(const Alignment& alignment, const Tree& tree) {
    std::vector<int> across(tree.size());
    for (int column = 0; column < alignment.columns(); ++column)
        count_across(tree, column_states(alignment, column), 1, across);
    return across;
}

Branches free_branches(const Tree& tree, std::span<const int> across) {
    Branches branches{std::vector<int>(tree.size(), kNone), std::vector<double>(tree.size()), {}};
    std::vector<int> degree(tree.size());
    for (int node = 0; node < tree.root(); ++node) {
        if (across[node] == 0) continue;
        ++degree[node];
        ++degree[tree.parent[node]];
    }
    // From the root down, so that an edge finds the parameter of the other edge at its upper end.
    std::vector<int> through(tree.size(), kNone);
    std::vector<double> total;
    std::vector<int> edges;
    for (int node = tree.root() - 1; node >= 0; --node) {
        const double length = usable(tree.length[node]);
        if (across[node] == 0) {
            const bool keep = !tree.is_tip(node) && length > 0;
            branches.share[node] = keep ? std::clamp(length, kMinLength, kMaxLength) : kUninformedTipLength;
            continue;
        }
        int& upper = through[tree.parent[node]];
        if (degree[tree.parent[node]] != 2 || upper == kNone) {
            upper = branches.count();
            branches.columns.push_back(across[node]);
            total.push_back(0);
            edges.push_back(0);
        }
        branches.parameter[node] = through[node] = upper;
        total[upper] += length;
        ++edges[upper];
    }
    for (int node = 0; node < tree.root(); ++node) {
        const int p = branches.parameter[node];
        if (p != kNone)
            branches.share[node] = total[p] > 0 ? usable(tree.length[node]) / total[p] : 1.0 / edges[p];
    }
    return branches;
}

Branches fixed_branches(const Tree& tree) {
    Branches branches{std::vector<int>(tree.size(), kNone), std::vector<double>(tree.size()), {}};
    // The floor applies to the unrooted tree's edges, so that the place of the root changes nothing.
    std::vector<int> has_tips_above(tree.size(), 1);
    const std::vector<std::vector<int>> below = children(tree);
    for (int node = tree.root(); below[node].size() == 1; --node) has_tips_above[node - 1] = 0;
    const Branches edges = free_branches(tree, has_tips_above);
    const std::vector<double> given = vector_of(tree.length, usable);
    const std::vector<double> totals = branch_parameters(edges, given);
    for (int node = 0; node < tree.root(); ++node) {
        const int p = edges.parameter[node];
        branches.share[node] =
            p == kNone || totals[p] >= kMinLength ? given[node] : kMinLength * edges.share[node];
    }
    return branches;
}

std::vector<double> node_lengths(const Branches& branches, std::span<const double> parameters) {
    std::vector<double> lengths = branches.share;
    for (std::size_t node = 0; node < lengths.size(); ++node) {
        if (branches.parameter[node] != kNone) lengths[node] *= parameters[branches.parameter[node]];
    }
    return lengths;
}

std::vector<double> branch_parameters(const Branches& branches, std::span<const double> lengths) {
    std::vector<double> parameters(branches.count());
    for (std::size_t node = 0; node < lengths.size(); ++node) {
        if (branches.parameter[node] != kNone) parameters[branches.parameter[node]] += lengths[node];
    }
    return parameters;
}

Junctions::Junctions(const Tree& tree, const Branches& edges) : meeting_(tree.size()), nodes_(edges.count()) {
    for (int node = 0; node < tree.root(); ++node) {
        if (edges.parameter[node] == kNone) continue;
        meeting_[node].push_back(edges.parameter[node]);
        meeting_[tree.parent[node]].push_back(edges.parameter[node]);
    }
    for (int node = 0; node < tree.size(); ++node) {
        if (meeting_[node].size() < 3) continue;
        for (const int edge : meeting_[node]) nodes_[edge].push_back(node);
    }
}

std::vector<int> Junctions::adjacent(int edge) const {
    std::vector<int> result;
    for (const int node : nodes_[edge]) {
        if (meeting_[node].size() > 4) continue;
        std::ranges::copy_if(meeting_[node], std::back_inserter(result),
                             [&](int other) { return other != edge; });
    }
    return result;
}

std::vector<int> Junctions::around(std::vector<int> edges, int steps) const {
    std::vector<char> seen(meeting_.size());
    for (int step = 0; step < steps; ++step) {
        for (std::size_t k = edges.size(); k-- > 0;) {
            for (const int node : nodes_[edges[k]]) {
                if (std::exchange(seen[node], 1) == 0)
                    std::ranges::copy(meeting_[node], std::back_inserter(edges));
            }
        }
    }
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    return edges;
}

}  // namespace esr::inline fit
