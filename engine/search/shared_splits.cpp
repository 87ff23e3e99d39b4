#include "engine/search/shared_splits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "engine/core/random.hpp"
#include "engine/core/tree_edit.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

/// A tree as it hangs from the tip of one sequence. A branch goes by the node that is below it in the tree as
/// given, and its clade is the side without that tip. The root has an empty clade.
struct HungTree {
    std::vector<int> order;    ///< Of all nodes, with a clade's parts before it.
    std::vector<int> towards;  ///< By node: the next branch on the way to the tip, or `kNone`.

    HungTree(const Tree& tree, int sequence) : towards(tree.parent) {
        const auto tip = static_cast<int>(std::ranges::find(tree.sequence, sequence) - tree.sequence.begin());
        const std::vector<int> path = path_to_root(tree, tip);
        std::vector<char> on_path(tree.size());
        for (std::size_t step = 0; step < path.size(); ++step) {
            on_path[path[step]] = 1;
            towards[path[step]] = step == 0 ? kNone : path[step - 1];
        }
        order = indices_where(tree.size(), [&](int node) { return on_path[node] == 0; });
        for (const int node : order)
            if (on_path[tree.parent[node]] != 0) towards[node] = towards[tree.parent[node]];
        order.insert(order.end(), path.rbegin(), path.rend());
    }

    /// By node, `join` over the values of its clade's sequences.
    template <class Value, class Join>
    [[nodiscard]] std::vector<Value> gather(const Tree& tree, const std::vector<Value>& by_sequence,
                                            const Join& join) const {
        std::vector<Value> values(tree.size());
        for (const int node : order) {
            if (towards[node] == kNone) continue;
            if (tree.is_tip(node)) values[node] = by_sequence[tree.sequence[node]];
            values[towards[node]] = join(values[towards[node]], values[node]);
        }
        return values;
    }
};

/// The first and the last place of a clade's sequences among the tips of a reference tree, and their number.
/// These tell one tree's clades apart, and the reference's own leave no place out. So a clade has the span of
/// one of those only if it is that clade (Day 1985).
struct Span {
    int first = std::numeric_limits<int>::max(), last = kNone, size = 0;

    friend auto operator<=>(const Span&, const Span&) = default;  // NOLINT(modernize-use-nullptr)
};

/// By node.
std::vector<Span> spans_of(const Tree& tree, const Tree& reference) {
    std::vector<Span> tips(std::ranges::max(reference.sequence) + 1);
    for (int node = 0, place = 0; node < reference.size(); ++node) {
        if (!reference.is_tip(node)) continue;
        tips[reference.sequence[node]] = {place, place, 1};
        ++place;
    }
    return HungTree(tree, reference.sequence.front()).gather(tree, tips, [](const Span& a, const Span& b) {
        return Span{std::min(a.first, b.first), std::max(a.last, b.last), a.size + b.size};
    });
}

std::vector<Span> distinct(std::vector<Span> spans) {
    std::ranges::sort(spans);
    spans.erase(std::unique(spans.begin(), spans.end()), spans.end());
    return spans;
}

/// A clade by a hash of its sequences, and their number.
struct Hashed {
    std::uint64_t key = 0;
    int size = 0;
};

/// One split, over some trees.
struct Tally {
    int trees = 0;
    int latest = kNone;  ///< The last tree that had it. Several branches of a tree may have one split.
    int node = kNone;    ///< In the consensus.
};

}  // namespace

int robinson_foulds(const Tree& a, const Tree& b) {
    std::vector<Span> apart;
    std::ranges::set_symmetric_difference(distinct(spans_of(a, a)), distinct(spans_of(b, a)),
                                          std::back_inserter(apart));
    return static_cast<int>(apart.size());
}

std::vector<int> matching_nodes(const Tree& tree, const Tree& other) {
    const std::vector<Span> own = spans_of(tree, tree), others = spans_of(other, tree);
    const int sequences = std::ranges::max(tree.sequence) + 1;
    const auto span_of = [&](int node) { return others[node]; };
    std::vector<int> sorted = counting(other.size());
    std::ranges::stable_sort(sorted, {}, span_of);
    return vector_of(own, [&](const Span& span) {
        if (span.size < 2 || span.size > sequences - 2) return kNone;
        const auto found = std::ranges::lower_bound(sorted, span, {}, span_of);
        return found != sorted.end() && others[*found] == span ? *found : kNone;
    });
}

std::vector<double> split_shares(const Tree& tree, std::span<const Tree> trees) {
    std::vector<double> shares =
        vector_of(matching_nodes(tree, tree), [](int node) -> double { return node == kNone ? NAN : 0; });
    for (const Tree& other : trees) {
        const std::vector<int> matches = matching_nodes(tree, other);
        for (int node = 0; node < tree.size(); ++node) shares[node] += matches[node] != kNone ? 1 : 0;
    }
    for (double& share : shares) share /= static_cast<double>(trees.size());
    return shares;
}

// Any two splits of a majority are together in some tree. So a split's parent in the consensus is the
// smallest that is next above it, of the majority's, in any of the trees (Amenta, Clarke and St. John 2003).
Tree majority_consensus(std::span<const Tree> trees) {
    const int sequences = std::ranges::max(trees.front().sequence) + 1;
    Random random = random_stream(0);
    const auto tips = vector_of(counting(sequences), [&](int /*row*/) { return Hashed{random(), 1}; });
    const auto clades_of = [&](const Tree& tree, const HungTree& hung) {
        return hung.gather(tree, tips, [](Hashed a, Hashed b) {
            return Hashed{a.key ^ b.key, a.size + b.size};
        });
    };
    std::unordered_map<std::uint64_t, Tally> tallies;
    for (int k = 0; k < std::ssize(trees); ++k) {
        const std::vector<Hashed> clades = clades_of(trees[k], HungTree(trees[k], 0));
        for (int node = 0; node < trees[k].root(); ++node) {
            if (clades[node].size == 0) continue;
            Tally& tally = tallies[clades[node].key];
            tally.trees += std::exchange(tally.latest, k) != k ? 1 : 0;
        }
    }
    std::erase_if(tallies, [&](const auto& entry) { return 2 * entry.second.trees <= std::ssize(trees); });

    // Node 0 is the root, with the split of sequence 0 and, for now, its length.
    const int count = static_cast<int>(tallies.size());
    Tree nodes{std::vector(count + 1, kNone), std::vector<double>(count + 1),
               std::vector<std::string>(count + 1), std::vector(count + 1, kNone)};
    std::vector<int> sizes;
    for (const Tree& tree : trees) {
        const HungTree hung(tree, 0);
        const std::vector<Hashed> clades = clades_of(tree, hung);
        std::vector<int> within(tree.size(),
                                kNone);  // The smallest of the majority's clades that holds each.
        for (auto node = hung.order.rbegin(); node != hung.order.rend(); ++node) {
            const int above = within[*node] =
                hung.towards[*node] == kNone ? kNone : within[hung.towards[*node]];
            const auto found = tallies.find(clades[*node].key);
            if (found == tallies.end()) continue;
            Tally& tally = found->second;
            if (tally.node == kNone) {
                tally.node = static_cast<int>(sizes.size());
                sizes.push_back(clades[*node].size);
            }
            nodes.length[tally.node] += tree.length[*node] / tally.trees;
            if (tree.is_tip(*node) && above != kNone) nodes.sequence[tally.node] = tree.sequence[*node];
            within[*node] = tally.node;
            int& parent = nodes.parent[tally.node];
            if (above != tally.node && above != kNone && (parent == kNone || sizes[above] < sizes[parent]))
                parent = above;
        }
    }
    nodes.parent[count] = nodes.sequence[count] = 0;
    nodes.length[count] = std::exchange(nodes.length[0], NAN);

    // Siblings go in the order of their first sequences.
    std::vector<std::vector<int>> below(count + 1);
    std::vector<char> listed(count + 1);
    for (int node : tips_by_sequence(nodes))
        for (; node != 0 && std::exchange(listed[node], 1) == 0; node = nodes.parent[node])
            below[nodes.parent[node]].push_back(node);
    return in_postorder(nodes, below, 0);
}

}  // namespace esr::inline search
