#include "engine/analysis/pruning.hpp"

#include <algorithm>
#include <set>

#include "engine/analysis/statistics.hpp"
#include "engine/core/parts.hpp"
#include "engine/core/tree_edit.hpp"
#include "engine/parsimony/fitch.hpp"
#include "engine/reconstruct/rough_residues.hpp"
#include "engine/tasks/task_kind.hpp"

namespace esr::inline analysis {
namespace {

std::vector<std::int64_t> changes_by_branch(const Alignment& alignment, const Tree& tree) {
    const std::vector<std::string> history = fitch_reconstruction(alignment, tree, 0).sequences;
    std::vector<std::int64_t> changes(tree.size());
    for (int node = 0; node < tree.root(); ++node) {
        for (int column = 0; column < alignment.columns(); ++column) {
            changes[node] += history[node][column] == history[tree.parent[node]][column] ? 0 : 1;
        }
    }
    return changes;
}

PruningStep score_step(const Alignment& kept, const Tree& tree, const std::vector<Reconstruction>& nodes) {
    std::vector<double> lengths;
    std::vector<double> probabilities;
    std::vector<double> fractions;
    for (const int tip : tips_by_sequence(tree)) {
        lengths.push_back(tree.length[tip]);
        const std::vector<ScoredResidue> residues =
            scored_residues(nodes[tip], kept.rows[tree.sequence[tip]]);
        if (residues.empty()) continue;
        const auto count = static_cast<double>(residues.size());
        double probability = 0;
        for (const ScoredResidue& residue : residues) probability += residue.probability[residue.best];
        probabilities.push_back(probability / count);
        fractions.push_back(std::ranges::count_if(residues, &ScoredResidue::correct) / count);
    }
    const Line line = least_squares(probabilities, fractions);
    return {kept.sequences(),       mean_of(lengths), mean_of(fractions),
            mean_of(probabilities), line.slope,       line.slope_error};
}

PruningStep run_step(const int& size, const Alignment& alignment, const Tree& whole,
                     const Partition& partition, const std::vector<int>& order) {
    std::vector<int> rows(order.end() - size, order.end());
    std::ranges::sort(rows);
    Alignment kept{.alphabet = alignment.alphabet, .is_3di = alignment.is_3di};
    for (const int row : rows) {
        kept.names.push_back(alignment.names[row]);
        kept.rows.push_back(alignment.rows[row]);
    }
    const Tree tree = keep_sequences(whole, rows);
    Partition pruned = partition;
    for (Block& block : pruned.blocks)
        if (!block.lengths.empty()) block.lengths = keep_sequences(block_tree(whole, block), rows).length;
    return score_step(without_3di(kept), tree,
                      rough_residue_reconstructions(inline_executor(), kept, tree, pruned));
}

const TaskKind kSteps("pruning", run_step);

}  // namespace

std::vector<int> pruning_sizes(int sequences) {
    std::vector<int> sizes{sequences};
    for (const int tenths : {8, 6, 4, 2, 1}) {
        const int size = (sequences * tenths + 5) / 10;
        if (size >= 4 && size < sizes.back()) sizes.push_back(size);
    }
    return sizes;
}

std::vector<int> pruning_order(const Alignment& alignment, const Tree& tree) {
    std::vector<std::int64_t> length = changes_by_branch(alignment, tree);
    std::vector<int> parent = tree.parent;
    std::vector<std::set<int>> below(tree.size());
    std::set<std::pair<std::int64_t, int>> tips;
    // A node that is left with one child hands it its branch.
    const auto dissolve_if_single = [&](int node) {
        if (below[node].size() != 1 || node == tree.root()) return;
        const int child = *below[node].begin();
        const bool is_tip = tips.erase({length[child], child}) > 0;
        length[child] += length[node];
        if (is_tip) tips.emplace(length[child], child);
        parent[child] = parent[node];
        below[parent[node]].erase(node);
        below[parent[node]].insert(child);
    };
    for (int node = 0; node < tree.root(); ++node) {
        below[parent[node]].insert(node);
        if (tree.is_tip(node)) tips.emplace(length[node], node);
        dissolve_if_single(node);
    }
    std::vector<int> order;
    while (!tips.empty()) {
        const int tip = tips.extract(tips.begin()).value().second;
        order.push_back(tree.sequence[tip]);
        below[parent[tip]].erase(tip);
        dissolve_if_single(parent[tip]);
    }
    return order;
}

std::vector<PruningStep> pruning_series(Executor& executor, const Alignment& alignment, const Fit& full,
                                        const std::vector<Reconstruction>& unpruned) {
    const std::vector<int> sizes = pruning_sizes(alignment.sequences());
    std::vector<PruningStep> steps(sizes.size());
    steps.front() = score_step(without_3di(alignment), full.tree, unpruned);
    kSteps.open(executor, alignment, full.tree, full.partition, pruning_order(alignment, full.tree))
        .run(
            sizes.size() - 1, [&](std::size_t task) { return sizes[task + 1]; },
            [&](std::size_t task, PruningStep step) { steps[task + 1] = step; });
    return steps;
}

}  // namespace esr::inline analysis
