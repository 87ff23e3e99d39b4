#include "engine/core/parts.hpp"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "engine/core/random.hpp"
#include "models/vectors.hpp"

namespace esr::inline core {
namespace {

/// By node, a hash of the split that its branch makes. It is the same under any root.
std::vector<std::uint64_t> split_hashes(const Tree& tree) {
    std::vector<std::uint64_t> hashes(tree.size());
    Random random = random_stream(0);
    for (const int tip : tips_by_sequence(tree)) hashes[tip] = random();
    for (int node = 0; node < tree.root(); ++node) hashes[tree.parent[node]] ^= hashes[node];
    const std::uint64_t all = hashes.back();
    for (std::uint64_t& hash : hashes) hash = std::min(hash, hash ^ all);
    return hashes;
}

/// The block with the most residues that differ from their column's commonest.
int most_variable_block(const Partition& partition, const Alignment& alignment) {
    std::vector<int> differences(partition.blocks.size());
    for (int column = 0; column < alignment.columns(); ++column) {
        std::array<int, kStates> counts{};
        for (int row = 0; row < alignment.sequences(); ++row)
            if (const int state = alignment.state(row, column); state != kNone) ++counts[state];
        differences[partition.block_of(column)] +=
            std::reduce(counts.begin(), counts.end()) - std::ranges::max(counts);
    }
    return static_cast<int>(std::ranges::max_element(differences) - differences.begin());
}

}  // namespace

Partition with_linkage(Partition partition, Linkage linkage, const Alignment& alignment,
                       bool fixed_branches) {
    partition.linkage = linkage;
    // The lengths take their unit from the held block, so that must be one with substitutions to measure.
    const int held = fixed_branches ? kNone : most_variable_block(partition, alignment);
    const double unit = held == kNone ? 1 : partition.blocks[held].speed;
    for (int b = 0; b < std::ssize(partition.blocks); ++b) {
        Block& block = partition.blocks[b];
        block.speed = linkage == Linkage::scaled ? block.speed / unit : 1;
        block.estimate_speed = linkage == Linkage::scaled && b != held;
        block.lengths.clear();
    }
    return partition;
}

Tree block_tree(Tree tree, const Block& block) {
    if (block.lengths.empty()) {
        for (double& length : tree.length) length *= block.speed;
        return tree;
    }
    if (block.lengths.size() != tree.length.size())
        throw std::logic_error("a block's lengths are by the nodes of another tree");
    tree.length = block.lengths;
    return tree;
}

Part part_of(const Alignment& alignment, const Tree& tree, const Partition& partition, int block) {
    const Block& own = partition.blocks[block];
    Part part{block_columns(partition, block, alignment.columns()),
              {},
              block_tree(tree, own),
              partition.models[own.model]};
    part.alignment = select_columns(alignment, part.columns);
    part.partition.blocks.front().name = own.name;
    return part;
}

std::optional<std::vector<double>> lengths_on(const Tree& own, const Tree& to) {
    struct Edge {
        double own = 0, there = 0;
        int own_branches = 0, branches_there = 0;
    };
    const std::vector<std::uint64_t> own_splits = split_hashes(own), splits = split_hashes(to);
    std::unordered_map<std::uint64_t, Edge> edges;
    for (int node = 0; node < own.root(); ++node) {
        edges[own_splits[node]].own += own.length[node];
        ++edges[own_splits[node]].own_branches;
    }
    for (int node = 0; node < to.root(); ++node) {
        edges[splits[node]].there += to.length[node];
        ++edges[splits[node]].branches_there;
    }
    // Above the last fork a branch parts nothing, and comes and goes with the root.
    const auto is_unmatched = [](const auto& entry) {
        return entry.first != 0 && (entry.second.own_branches == 0 || entry.second.branches_there == 0);
    };
    if (std::ranges::any_of(edges, is_unmatched)) return std::nullopt;
    std::vector<double> lengths = to.length;
    for (int node = 0; node < to.root(); ++node) {
        const Edge& edge = edges[splits[node]];
        lengths[node] =
            edge.own * (edge.there > 0 ? to.length[node] / edge.there : 1.0 / edge.branches_there);
    }
    return lengths;
}

Partition carried_over(Partition partition, const Tree& from, const Tree& to) {
    for (Block& block : partition.blocks)
        if (!block.lengths.empty()) block.lengths = lengths_on(block_tree(from, block), to).value();
    return partition;
}

Alignment select_columns(const Alignment& alignment, std::span<const int> columns) {
    Alignment chosen{
        alignment.names, {}, columns.empty() ? alignment.alphabet : alignment.alphabet_of(columns.front())};
    for (const std::string& row : alignment.rows) {
        std::string& kept = chosen.rows.emplace_back();
        for (const int column : columns) kept += row[column];
    }
    return chosen;
}

Alignment without_3di(Alignment alignment) {
    for (std::size_t column = 0; column < alignment.is_3di.size(); ++column) {
        if (alignment.is_3di[column] == 0) continue;
        for (std::string& row : alignment.rows) row[column] = '-';
    }
    return alignment;
}

}  // namespace esr::inline core
