#include "engine/core/topology.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "engine/core/random.hpp"
#include "engine/core/tree_edit.hpp"
#include "models/vectors.hpp"

namespace esr::inline core {

Topology to_topology(const Tree& tree) {
    struct Loose {
        int end;
        double length;
    };
    Topology topology(std::ranges::max(tree.sequence) + 1);
    const auto join = [&](int end, Loose loose) {
        topology.join(end, loose.end, std::clamp(loose.length, kMinLength, kMaxLength));
    };
    const std::vector<int> tips_below = tip_counts(tree);
    std::vector<std::vector<Loose>> below(tree.size());
    int unused = topology.tips;
    for (int node = 0;; ++node) {
        std::vector<Loose>& loose = below[node];
        if (tree.is_tip(node)) loose.push_back({tree.sequence[node], 0});
        const bool top = tips_below[node] == topology.tips;
        for (; loose.size() > (top ? 2 : 1); unused += 3) {
            join(unused + 1, loose.back());
            loose.pop_back();
            join(unused + 2, loose.back());
            loose.back() = {unused, 0};
        }
        if (top) {
            join(loose[0].end, {loose[1].end, loose[0].length + loose[1].length});
            return topology;
        }
        const double length = std::isnan(tree.length[node]) ? kUninformedTipLength : tree.length[node];
        below[tree.parent[node]].push_back({loose[0].end, loose[0].length + length});
    }
}

std::vector<int> branches_in_order(const Topology& topology) {
    std::vector<int> order;
    for (std::vector<int> stack{topology.across[0]}; !stack.empty();) {
        const int end = stack.back();
        stack.pop_back();
        order.push_back(end);
        if (topology.is_tip(end)) continue;
        stack.push_back(topology.across[topology.next(end)]);
        stack.push_back(topology.across[topology.previous(end)]);
    }
    return order;
}

Tree to_tree(const Topology& topology, std::vector<int>* ends) {
    const int count = topology.ends();
    // Each end goes through `in_postorder` as the sequence of its node.
    Tree nodes{std::vector<int>(count), topology.length, std::vector<std::string>(count), counting(count)};
    std::vector<int> first = nodes.sequence;
    std::vector<std::vector<int>> below(count);
    const std::vector<int> order = branches_in_order(topology);
    for (auto end = order.rbegin(); end != order.rend(); ++end) {
        if (topology.is_tip(*end)) continue;
        below[*end] = {topology.across[topology.next(*end)], topology.across[topology.previous(*end)]};
        std::ranges::sort(below[*end], {}, [&](int child) { return first[child]; });
        first[*end] = first[below[*end].front()];
    }
    const int root = order.front();
    below[root].insert(below[root].begin(), 0);
    Tree tree = in_postorder(nodes, below, root);
    tree.length.back() = NAN;
    if (ends != nullptr) *ends = tree.sequence;
    for (int& sequence : tree.sequence) sequence = topology.is_tip(sequence) ? sequence : kNone;
    return tree;
}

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

bool has_length(double length) { return length >= 10 * kMinLength; }

std::vector<Key> split_keys(const Topology& topology) {
    std::vector<Key> keys(topology.ends());
    std::generate_n(keys.begin(), topology.tips, random_stream(0));
    const std::vector<int> order = branches_in_order(topology);
    for (auto end = order.rbegin(); end != order.rend(); ++end) {
        if (!topology.is_tip(*end)) keys[*end] = keys[topology.next(*end)] ^ keys[topology.previous(*end)];
        keys[topology.across[*end]] = keys[*end];
    }
    return keys;
}

Key topology_key(const Topology& topology) {
    const std::vector<Key> keys = split_keys(topology);
    // Squared, since a plain sum of exclusive-ors is often the same for two arrangements of a few subtrees.
    return std::transform_reduce(keys.begin(), keys.end(), Key{0}, std::plus{},
                                 [](Key key) { return key * (key ^ (key >> 32U)); });
}

std::vector<int> new_branches(const Topology& topology, const Topology& known) {
    std::vector<Key> old = split_keys(known);
    std::ranges::sort(old);
    const std::vector<Key> keys = split_keys(topology);
    std::vector<int> ends = branches_in_order(topology);
    std::erase_if(ends, [&](int end) { return std::ranges::binary_search(old, keys[end]); });
    return ends;
}

Tree star_tree(int sequences) {
    Tree tree{std::vector<int>(sequences + 1, sequences), std::vector<double>(sequences + 1, NAN),
              std::vector<std::string>(sequences + 1), counting(sequences + 1)};
    tree.parent.back() = tree.sequence.back() = kNone;
    return tree;
}

}  // namespace esr::inline core
