#include "engine/search/splits.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "engine/core/tree_edit.hpp"

namespace esr::inline search {
namespace {

constexpr int kBits = 64;

int count_sequences(const Tree& tree) { return std::ranges::max(tree.sequence) + 1; }

bool has(const Split& split, int sequence) {
    return ((split[sequence / kBits] >> (sequence % kBits)) & 1U) != 0;
}

void flip(Split& split, int sequence) { split[sequence / kBits] ^= std::uint64_t{1} << (sequence % kBits); }

int size_of(const Split& split) {
    int size = 0;
    for (const std::uint64_t word : split) size += std::popcount(word);
    return size;
}

}  // namespace

std::vector<Split> node_splits(const Tree& tree) {
    std::vector<Split> splits(tree.size(), Split((count_sequences(tree) + kBits - 1) / kBits));
    for (int node = 0; node < tree.root(); ++node) {
        if (tree.is_tip(node)) flip(splits[node], tree.sequence[node]);
        Split& above = splits[tree.parent[node]];
        std::ranges::transform(above, splits[node], above.begin(), std::bit_or{});
    }
    const Split all = splits.back();
    for (Split& split : splits) {
        if (has(split, 0)) std::ranges::transform(split, all, split.begin(), std::bit_xor{});
    }
    return splits;
}

Splits split_lengths(const Tree& tree) {
    const std::vector<Split> splits = node_splits(tree);
    Splits lengths;
    for (int node = 0; node < tree.root(); ++node) {
        if (splits[node] != splits.back()) lengths[splits[node]] += tree.length[node];
    }
    return lengths;
}

bool compatible(const Split& a, const Split& b) {
    std::uint64_t both = 0, only_a = 0, only_b = 0;
    for (std::size_t word = 0; word < a.size(); ++word) {
        both |= a[word] & b[word];
        only_a |= a[word] & ~b[word];
        only_b |= b[word] & ~a[word];
    }
    return both == 0 || only_a == 0 || only_b == 0;
}

Tree tree_of_splits(const Splits& splits, int sequences) {
    std::multimap<int, const Splits::value_type*> by_size;
    for (const auto& entry : splits) by_size.emplace(size_of(entry.first), &entry);
    Tree nodes;
    std::vector<std::vector<int>> below;
    std::vector<int> top(sequences, kNone);  // The largest clade so far that holds each sequence.
    for (const auto& [size, entry] : by_size) {
        const int node = static_cast<int>(below.size());
        below.emplace_back();
        nodes.length.push_back(entry->second);
        nodes.sequence.push_back(kNone);
        for (int sequence = 1; sequence < sequences; ++sequence) {
            if (!has(entry->first, sequence)) continue;
            if (size == 1) {
                nodes.sequence[node] = sequence;
            } else if (std::ranges::count(below[node], top[sequence]) == 0) {
                below[node].push_back(top[sequence]);
            }
            top[sequence] = node;
        }
    }
    // The largest split is that of sequence 0, and its node is the root.
    const int root = static_cast<int>(below.size()) - 1;
    below[root].insert(below[root].begin(), root + 1);
    below.emplace_back();
    nodes.length.push_back(std::exchange(nodes.length[root], NAN));
    nodes.sequence.push_back(0);
    nodes.parent.resize(below.size());
    nodes.label.resize(below.size());
    return in_postorder(nodes, below, root);
}

Splits split_frequencies(std::span<const Tree> trees) {
    Splits shares;
    for (const Tree& tree : trees)
        for (const auto& entry : split_lengths(tree)) ++shares[entry.first];
    for (auto& entry : shares) entry.second /= static_cast<double>(trees.size());
    return shares;
}

std::vector<double> values_by_node(const Tree& tree, const Splits& values) {
    const int sequences = count_sequences(tree);
    std::vector<double> result;
    for (const Split& split : node_splits(tree)) {
        const int size = size_of(split);
        const auto found = values.find(split);
        result.push_back(size < 2 || size > sequences - 2 ? NAN : found == values.end() ? 0 : found->second);
    }
    return result;
}

}  // namespace esr::inline search
