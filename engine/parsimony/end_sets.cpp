#include "engine/parsimony/end_sets.hpp"

#include <algorithm>

#include "engine/parsimony/fitch.hpp"

namespace esr::inline parsimony {

void join_sets(const Sets& a, const Sets& b, Sets& joined) {
    joined.resize(a.size());
    // With a mask in place of the rule's choice, the compiler vectorises this.
    std::transform(a.begin(), a.end(), b.begin(), joined.begin(), [](StateSet x, StateSet y) {
        return (x & y) | ((x | y) & -static_cast<StateSet>((x & y) == 0));
    });
}

void fill_sets(const Topology& topology, const std::vector<int>& order, std::vector<Sets>& sets) {
    const auto fill = [&](int end) {
        join_sets(sets[topology.across[topology.next(end)]], sets[topology.across[topology.previous(end)]],
                  sets[end]);
    };
    for (auto end = order.rbegin(); end != order.rend(); ++end)
        if (!topology.is_tip(*end)) fill(*end);
    for (const int end : order)
        if (!topology.is_tip(topology.across[end])) fill(topology.across[end]);
}

int added_changes(const Sets& a, const Sets& b, const Sets& subtree, std::span<const int> weights) {
    int changes = 0;
    for (std::size_t j = 0; j < subtree.size(); ++j)
        changes += weights[j] & -static_cast<int>((fitch_set(a[j], b[j]) & subtree[j]) == 0);
    return changes;
}

}  // namespace esr::inline parsimony
