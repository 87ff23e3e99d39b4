#include "engine/studies/long_branch.hpp"

#include <algorithm>
#include <cmath>

#include "engine/mcmc/sampler.hpp"
#include "engine/mcmc/tree_summary.hpp"
#include "engine/search/support.hpp"
#include "engine/simulate/evolve.hpp"
#include "engine/tasks/task_kind.hpp"

namespace esr::inline studies {
namespace {

/// In generations. The fitted lengths are a few draws away from typical ones.

struct Family {
    LongBranchTree truth;
    Alignment alignment;
};

/// The sequences come in a random order. Methods settle ties by that order, which must not favour the truth.
Family draw_family(const LongBranchStudy& study, const LongBranchCell& cell, Random& random) {
    LongBranchTree truth = cell.truth;
    Tree& tree = truth.tree;
    const std::vector<int> tips = tips_by_sequence(tree);
    History gaps(tree.size());
    for (std::size_t row = 0; row < study.gaps.size(); ++row) gaps[tips[row]] = study.gaps[row];
    const History history = with_gaps(evolve(tree, Partition(cell.model), study.columns, random), gaps);
    for (int row = 1; row < std::ssize(tips); ++row)
        std::swap(tree.sequence[tips[row]], tree.sequence[tips[draw_index(random, row + 1)]]);
    return {truth, tip_alignment(tree, history)};
}

Posterior posterior_of(TreeMethod method, const Alignment& alignment, const Fit& fitted, double rate) {
    Model model = fitted.model();
    if (method == TreeMethod::one_rate) {
        model.site_rates = {};
        model.classes_tied_to_rates = false;
    }
    LengthPrior prior{LengthPrior::Kind::uniform, kLongestUniform};
    if (method == TreeMethod::exponential)
        prior = {LengthPrior::Kind::exponential,
                 rate > 0 ? rate : (fitted.tree.size() - 1) / total_length(fitted.tree)};
    return make_posterior({alignment, model, {}, prior});
}

TreeScore score_consensus(const LongBranchTree& truth, const SampledTrees& trees) {
    const std::vector<SplitSummary> splits = trees.splits();
    // Rarely, no split of any tree fits a polytomy of the consensus. It is then resolved arbitrarily.
    const Tree consensus = to_tree(to_topology(consensus_tree(splits, ConsensusRule::greedy)));
    TreeScore score = score_tree(truth, consensus, split_probabilities(splits));
    score.asdsf = trees.agreement().asdsf;
    return score;
}

ReplicateScores score_replicate(const std::size_t& task, const LongBranchStudy& study) {
    const LongBranchCell& cell = study.cells[task % study.cells.size()];
    const TreeInference& inference = study.inference;
    Random random = random_stream(study.seed, task);
    const Family family = draw_family(study, cell, random);
    const Alignment& alignment = family.alignment;
    // Each method has its own seed, so that its result does not depend on which others run.
    const std::vector<std::uint64_t> seeds = vector_of(kTreeMethodNames, [&](auto) { return random(); });
    Executor& executor = inline_executor();

    const SearchSettings settings{seeds.front(), inference.starts};
    const Tree best = search_tree(executor, alignment, inference.model, settings).tree;
    Fit fitted = fit_roughly(executor, {alignment, best, inference.model});
    hold_values(fitted.partition.model());
    return vector_of(inference.methods, [&](TreeMethod method) {
        const std::uint64_t seed = seeds[static_cast<std::size_t>(method)];
        if (method == TreeMethod::ml) return score_tree(family.truth, best, {});
        if (method == TreeMethod::bootstrap) {
            TaskRecord<ScoredTree> record(inference.bootstraps);
            SampledTrees trees(1);
            for (const Tree& tree : bootstrap_trees(executor, alignment, fitted.model(), seed, record))
                trees.add(0, tree);
            return score_consensus(family.truth, trees);
        }
        const Posterior posterior = posterior_of(method, alignment, fitted, cell.exponential_rate);
        const ChainSettings chains{.seed = seed, .runs = inference.runs};
        return score_consensus(family.truth,
                               SampledTrees(draw_samples(executor, posterior, chains, inference.samples)));
    });
}

const TaskKind kReplicates("replicates with long branches", score_replicate);

}  // namespace

TreeScore score_tree(const LongBranchTree& truth, const Tree& found, const Splits& support) {
    const Splits right = split_lengths(truth.tree), given = split_lengths(found);
    const std::vector<Split> longs = truth.long_splits();
    TreeScore score{robinson_foulds(truth.tree, found),
                    spr_distance(truth.tree, found).value(),
                    true,
                    false,
                    NAN,
                    NAN,
                    NAN};
    for (const Split& branch : longs) {
        score.in_place &= is_in_place(branch, right, given);
        for (const Split& other : longs)
            score.attracted |= are_joined(given, branch, other) && !are_joined(right, branch, other);
    }
    if (support.empty()) return score;
    std::vector<double> inner = values_by_node(truth.tree, support);
    std::erase_if(inner, [](double value) { return std::isnan(value); });
    score.true_support = sum_of(inner) / static_cast<double>(inner.size());
    score.false_support = 0;
    for (const auto& [split, value] : support)
        if (!right.contains(split)) score.false_support = std::max(score.false_support, value);
    return score;
}

std::vector<std::vector<ReplicateScores>> run_replicates(Executor& executor, const LongBranchStudy& study,
                                                         int replicates,
                                                         const OpenRecord<ReplicateScores>& open) {
    // Replicate by replicate, so that a study can be extended.
    const std::size_t cells = study.cells.size(), tasks = replicates * cells;
    TaskRecord<ReplicateScores> record = open("replicates", tasks);
    kReplicates.open(executor, study).run_missing(record, task_range(0, tasks), std::identity());
    std::vector<std::vector<ReplicateScores>> scores(cells);
    for (std::size_t task = 0; task < tasks; ++task) scores[task % cells].push_back(record[task]);
    return scores;
}

}  // namespace esr::inline studies
