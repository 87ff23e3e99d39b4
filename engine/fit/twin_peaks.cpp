#include "engine/fit/twin_peaks.hpp"

#include <algorithm>
#include <map>

namespace esr {
namespace {

constexpr int kMostDifferences = 2;
constexpr std::size_t kMostStarts = 6;

bool all_but_identical(std::span<const Column> columns, std::size_t a, std::size_t b) {
    int differences = 0;
    int shared = 0;
    for (const Column& column : columns) {
        if ((column[a] & column[b]) == 0 && ++differences > kMostDifferences) return false;
        shared += column[a] != kAnyState && column[b] != kAnyState ? 1 : 0;
    }
    return 2 * shared > std::ssize(columns);
}

/// Each sequence goes with the first that is all but identical to it. Returns the groups of two or more.
std::vector<std::vector<std::size_t>> twins(std::span<const Column> columns) {
    std::vector<std::vector<std::size_t>> groups;
    for (std::size_t sequence = 0; !columns.empty() && sequence < columns.front().size(); ++sequence) {
        const auto found = std::ranges::find_if(groups, [&](const std::vector<std::size_t>& group) {
            return all_but_identical(columns, group.front(), sequence);
        });
        (found == groups.end() ? groups.emplace_back() : *found).push_back(sequence);
    }
    std::erase_if(groups, [](const std::vector<std::size_t>& group) { return group.size() < 2; });
    return groups;
}

}  // namespace

std::vector<Vector> close_paths(const Tree& tree, const ParameterSpace& space, const Vector& x,
                                std::span<const Column> columns) {
    const Branches& branches = space.branches();
    std::multimap<double, Vector, std::greater<>> by_excess;
    for (const std::vector<std::size_t>& group : twins(columns)) {
        Column members(columns.front().size(), kAnyState);
        for (const std::size_t sequence : group) members[sequence] = 1;
        std::vector<int> between(tree.size());
        count_across(tree, members, 1, between);
        Vector start = x;
        double substitutions = 0;
        for (int node = 0; node < tree.root(); ++node) {
            const int b = branches.parameter[node];
            if (b == kNone) continue;
            const double one = 1 / branches.columns[b];
            if (between[node] > 0) substitutions += branches.share[node] * x[b] / one;
            start[b] = between[node] > 0 ? 0.05 * one : std::max(x[b], std::min(one, 0.3));
        }
        // More than their own differences account for.
        const double excess = substitutions - 2.0 * kMostDifferences * static_cast<double>(group.size());
        if (excess > 0) by_excess.emplace(excess, std::move(start));
        if (by_excess.size() > kMostStarts) by_excess.erase(std::prev(by_excess.end()));
    }
    std::vector<Vector> starts;
    starts.reserve(by_excess.size());
    for (auto& [excess, start] : by_excess) starts.push_back(std::move(start));
    return starts;
}

}  // namespace esr
