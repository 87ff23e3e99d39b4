#include "engine/studies/long_branch_trees.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "engine/core/random.hpp"
#include "engine/core/tree_edit.hpp"
#include "models/vectors.hpp"

namespace esr::inline studies {
namespace {

// The paper's settings of PAML's evolver. Births and deaths have one rate, and the "mutation rate" is the
// height of the root.
constexpr int kTips = 7;
constexpr double kBirthRate = 0.2, kSampledShare = 0.5, kHeight = 0.5;

/// Where three branches meet, each one's split is this of the other two.
Split third_split(Split a, const Split& b) {
    std::ranges::transform(a, b, a.begin(), std::bit_xor{});
    return a;
}

/// The birth-death process with sampling, given the root's age of 1 (Yang and Rannala 1997). With equal
/// rates, the other nodes' ages are independent, with P(age < t) = (1 + c) t / (1 + c t), where c is the rate
/// times the sampled share. Lineages join in random pairs.
Tree birth_death_tree(Random& random) {
    std::vector<double> ages(kTips, 0);
    for (int k = 0; k < kTips - 2; ++k) {
        const double u = draw_uniform(random);
        ages.push_back(u / (1 + kBirthRate * kSampledShare * (1 - u)));
    }
    ages.push_back(1);
    std::ranges::sort(ages);
    const std::size_t count = ages.size();
    Tree nodes{std::vector<int>(count), std::vector<double>(count), std::vector<std::string>(count),
               counting(kTips)};
    nodes.sequence.resize(count, kNone);
    std::vector<std::vector<int>> below(count);
    std::vector<int> lineages = counting(kTips);
    for (int node = kTips; node < std::ssize(ages); ++node) {
        while (below[node].size() < 2) {
            const auto child = lineages.begin() + draw_index(random, static_cast<int>(lineages.size()));
            // Rounded, so that every compiler gives the tree that a store was begun with.
            nodes.length[*child] = std::round(1e5 * kHeight * (ages[node] - ages[*child])) / 1e5;
            below[node].push_back(*child);
            lineages.erase(child);
        }
        lineages.push_back(node);
    }
    return in_postorder(nodes, below, lineages.front());
}

int inner_branches_between(const Splits& tree, int a, int b) {
    const auto parts = [&](const auto& entry) {
        return ((entry.first[0] >> a ^ entry.first[0] >> b) & 1U) != 0;
    };
    return static_cast<int>(std::ranges::count_if(tree, parts)) - 2;
}

}  // namespace

std::vector<Split> LongBranchTree::long_splits() const {
    const std::vector<Split> splits = node_splits(tree);
    return vector_of(long_nodes, [&](int node) { return splits[node]; });
}

LongBranchTree long_branch_tree(const Splits& lengths, std::span<const Split> long_splits, int sequences) {
    const Tree tree = tree_of_splits(lengths, sequences);
    const std::vector<Split> splits = node_splits(tree);
    return {tree, vector_of(long_splits, [&](const Split& split) {
                return static_cast<int>(std::ranges::find(splits, split) - splits.begin());
            })};
}

// The paper tells two more things about its tree, so trees and tips are drawn until both hold. Its two long
// branches had all four inner ones between them. And its long branches passed 10 at a ratio of 70, but not
// at 60.
LongBranchTree paper_tree(int long_branches) {
    for (Random random = random_stream(1);;) {
        const Tree tree = birth_death_tree(random);
        const int single = draw_index(random, kTips), first = draw_index(random, kTips),
                  second = draw_index(random, kTips);
        const Splits lengths = split_lengths(tree);
        const std::vector<Split> splits = node_splits(tree);
        const std::vector<int> tips = tips_by_sequence(tree);
        const std::vector<Split> chosen =
            vector_of(std::vector{single, first, second}, [&](int row) { return splits[tips[row]]; });
        const auto fits = [&](const Split& tip) {
            return 60 * lengths.at(tip) < 10 && 70 * lengths.at(tip) > 10;
        };
        if (inner_branches_between(lengths, first, second) == kTips - 3 && std::ranges::all_of(chosen, fits))
            return long_branch_tree(lengths, std::span(chosen).subspan(long_branches - 1, long_branches),
                                    kTips);
    }
}

LongBranchTree lengthened(LongBranchTree truth, double ratio) {
    for (const int node : truth.long_nodes) truth.tree.length[node] *= ratio;
    return truth;
}

bool are_joined(const Splits& tree, const Split& a, const Split& b) {
    return tree.contains(a) && tree.contains(b) && tree.contains(third_split(a, b));
}

bool is_in_place(const Split& branch, const Splits& truth, const Splits& found) {
    return std::ranges::all_of(truth, [&](const auto& other) {
        return !are_joined(truth, branch, other.first) || are_joined(found, branch, other.first);
    });
}

std::vector<LongBranchTree> with_long_branches_apart(const LongBranchTree& truth) {
    const Splits lengths = split_lengths(truth.tree);
    const std::vector<Split> longs = truth.long_splits();
    std::vector<LongBranchTree> trees;
    for (auto a = longs.begin(); a != longs.end(); ++a) {
        for (auto b = longs.begin(); b != a; ++b) {
            const Split stem = third_split(*a, *b);
            // A stem that is long itself does not come from attraction.
            if (!lengths.contains(stem) || std::ranges::count(longs, stem) > 0) continue;
            for (const auto& [beyond, length] : lengths) {
                if (beyond == *a || beyond == *b || !are_joined(lengths, stem, beyond)) continue;
                Splits parted = lengths;
                parted[third_split(*a, beyond)] = parted.extract(stem).mapped();
                trees.push_back(long_branch_tree(parted, longs, tip_counts(truth.tree).back()));
            }
        }
    }
    return trees;
}

}  // namespace esr::inline studies
