#include "engine/search/search.hpp"

#include <algorithm>
#include <cmath>

#include "engine/search/explore.hpp"
#include "engine/search/starts.hpp"
#include "engine/search/tuning.hpp"
#include "engine/search/unlinked.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

struct SearchTask {
    std::uint64_t index = 0;  ///< Of its result, and of its random stream.
    std::uint64_t seed = 0;
    Partition partition;
    std::vector<Tree> trees;
    int part = 0, parts = 1;  ///< Its place among the tasks of its round.
};

Tree first_tree(const Alignment& alignment, const KeptStart& start) {
    return start ? start() : to_tree(starting_tree(alignment));
}

ScoredTree scored(const SitePatterns& data, const Tree& tree) {
    return {exact_log_likelihood(data, tree), tree};
}

bool estimates_matrix(const Partition& partition) {
    return std::ranges::any_of(partition.models, &Model::estimate_exchangeabilities);
}

int quiet_rounds(const Partition& partition) {
    return components(partition).size() == 1 ? kQuietRoundsOfOneRate : kQuietRounds;
}

double handicap(const Partition& partition) { return estimates_matrix(partition) ? kMatrixHandicap : 0; }

/// The first start is the given tree, which is then the distance tree. For the others it only picks the
/// rates.
ScoredTree climb_from_start(const SearchTask& task, const Alignment& alignment) {
    const SitePatterns data = likely_patterns(alignment, task.partition, task.trees[0], kRough);
    Random random = random_stream(task.seed, task.index);
    return scored(data, climbed(data, task.index == 0 ? to_topology(task.trees[0])
                                                      : parsimony_start(alignment, random)));
}

/// A task's share of the branches to take detours from: all, or those near a change from `examined`, the tree
/// whose detours the last round tried.
std::vector<int> detour_branches(const Topology& topology, const Tree* examined, const SearchTask& task) {
    std::vector<char> due(topology.ends(), examined == nullptr ? 1 : 0);
    if (examined != nullptr) {
        for (const int end : new_branches(topology, to_topology(*examined)))
            for (const int near : branches_around(topology, end, kNearChange))
                due[near] = due[topology.across[near]] = 1;
    }
    std::vector<int> branches;
    int count = 0;
    for (const int end : branches_in_order(topology))
        if (due[end] != 0 && count++ / kBranchesInRun % task.parts == task.part) branches.push_back(end);
    return branches;
}

/// The better trees that a task's share of the detours leads to.
std::vector<Tree> better_by_detours(const SitePatterns& data, const SearchTask& task) {
    Climber climber(data, to_topology(task.trees[0]));
    climber.smooth(0.01);
    const Tree* examined = task.trees.size() > 1 ? &task.trees[1] : nullptr;
    std::vector<Candidate> found =
        detours(climber, detour_branches(climber.topology(), examined, task), kDetourLoss);
    std::ranges::stable_sort(found, std::greater{}, &Candidate::log_likelihood);
    std::vector<Tree> trees;
    for (const Candidate& candidate : found) {
        if (candidate.log_likelihood > climber.log_likelihood() + kLeastGain)
            trees.push_back(to_tree(candidate.topology));
    }
    return trees;
}

Tree new_start(const Alignment& alignment, const SearchTask& task, const SitePatterns& around_best) {
    Random random = random_stream(task.seed, task.index);
    // A matrix that was estimated on the best tree already favours that tree. Rates that were chosen on it
    // would add to that bias.
    if (estimates_matrix(task.partition)) return other_local_optimum(alignment, task.partition, random);
    if (task.part % kRatchetEvery == kRatchetEvery - 1)
        return to_tree(ratchet(around_best, to_topology(task.trees[0]), random));
    return climbed(around_best, parsimony_start(alignment, random));
}

/// A new start, which then takes whatever the best tree and its detours do better. It is not the other way
/// round because a region that is arranged quite differently pays only with the lengths, rates and model that
/// suit it. The best tree comes first, and a second is the one that the last round began with.
ScoredTree challenge_best(const SearchTask& task, const Alignment& alignment) {
    const Tree& best = task.trees[0];
    const SitePatterns around_best = likely_patterns(alignment, task.partition, best, kRough);
    const Tree start = new_start(alignment, task, around_best);
    std::vector<Tree> donors = better_by_detours(around_best, task);
    donors.insert(donors.begin(), best);
    const Tree tree = fused(likely_patterns(alignment, task.partition, start, kRough), start, donors,
                            handicap(task.partition));
    if (robinson_foulds(tree, best) <= kFewSplits) return scored(around_best, tree);
    const Fit fitted = fit_roughly(inline_executor(), {alignment, tree, task.partition});
    return {fitted.log_likelihood, fitted.tree};
}

/// Gives the first tree the best of the others.
ScoredTree fuse_trees(const SearchTask& task, const Alignment& alignment) {
    const SitePatterns data = likely_patterns(alignment, task.partition, task.trees[0], kFine);
    return scored(data, fused(data, task.trees[0], task.trees, handicap(task.partition)));
}

const TaskKind kStarts("starts of a tree search", climb_from_start);
const TaskKind kChallenges("later rounds of a tree search", challenge_best);
const TaskKind kFusions("fusions of a tree search", fuse_trees);

/// Other topologies that may be better once every parameter is fitted to them.
std::vector<Tree> last_rivals(const Alignment& alignment, const Fit& best) {
    const SitePatterns data = likely_patterns(alignment, best.partition, best.tree, kFinest);
    Climber climber(data, to_topology(best.tree));
    climber.climb();
    std::vector<Tree> rivals{to_tree(climber.topology())};
    if (alignment.sequences() <= kFewSequences) {
        for (const int branch : branches_in_order(climber.topology()))
            for (const Candidate& rival : climber.rivals(branch, kLastRivalLoss))
                rivals.push_back(to_tree(rival.topology));
    }
    std::erase_if(rivals, [&](const Tree& rival) { return robinson_foulds(rival, best.tree) == 0; });
    return rivals;
}

Fit polish(Executor& executor, const Alignment& alignment, Fit best) {
    for (double before = -INFINITY; best.log_likelihood > before;) {
        before = best.log_likelihood;
        for (const Tree& rival : last_rivals(alignment, best)) {
            Fit fitted = fit_model(executor, {alignment, rival, best.partition});
            if (fitted.log_likelihood > best.log_likelihood + kLeastFitGain) best = std::move(fitted);
        }
    }
    return best;
}

ScoredTree climb_with_own_lengths(const Tree& start, const Alignment& alignment, const Partition& partition) {
    const Fit fitted = climb_unlinked({alignment, start, partition});
    return {fitted.log_likelihood, fitted.tree};
}

const TaskKind kUnlinkedClimbs("climbs under free lengths", climb_with_own_lengths);

/// Climbs from a linked search's result, and from the best of its other trees, `count` in all.
ScoredTree best_unlinked(Executor& executor, const Problem& linked_best, const TaskRecord<ScoredTree>& record,
                         int count) {
    std::vector<ScoredTree> seen;
    for (const std::optional<ScoredTree>& result : record.results)
        if (result) seen.push_back(*result);
    std::ranges::stable_sort(seen, std::greater(), &ScoredTree::log_likelihood);
    std::vector<Tree> starts{linked_best.tree};
    for (const ScoredTree& other : seen) {
        const auto is_near = [&](const Tree& start) {
            return robinson_foulds(start, other.tree) <= kFewSplits;
        };
        if (std::ssize(starts) < count && std::ranges::none_of(starts, is_near)) starts.push_back(other.tree);
    }
    std::vector<ScoredTree> ends(starts.size());
    kUnlinkedClimbs.open(executor, linked_best.alignment, linked_best.partition)
        .run(
            starts.size(), [&](std::size_t task) { return starts[task]; },
            [&](std::size_t task, ScoredTree end) { ends[task] = std::move(end); });
    return std::ranges::max(ends, {}, &ScoredTree::log_likelihood);
}

}  // namespace

std::size_t search_tasks(const SearchSettings& settings) { return kMostRounds * (settings.starts + 1) + 1; }

Tree search_tree(Executor& executor, const Alignment& alignment, const Partition& partition,
                 const SearchSettings& settings, TaskRecord<ScoredTree>& record, const KeptStart& start) {
    if (alignment.sequences() < kFewestToSearch) return star_tree(alignment.sequences());
    const std::size_t last = search_tasks(settings) - 1;
    if (record.results.at(last)) return record[last].tree;
    std::size_t next = 0;
    // Gives the trees of one round, the best first.
    const auto run = [&](const auto& kind, int count, const Partition& fitted,
                         const std::vector<Tree>& given) {
        std::vector<std::size_t> tasks = task_range(next, count);
        kind.open(executor, alignment).run_missing(record, tasks, [&](std::size_t task) {
            return SearchTask{task, settings.seed, fitted, given, static_cast<int>(task - next), count};
        });
        next += count;
        std::ranges::stable_sort(tasks, std::greater{},
                                 [&](std::size_t task) { return record[task].log_likelihood; });
        return vector_of(tasks, [&](std::size_t task) { return record[task].tree; });
    };
    Fit best =
        fit_roughly(executor, {alignment, first_tree(alignment, start), searchable(partition, alignment)});
    // Later fits go on from these frequencies.
    for (Model& model : best.partition.models) model.start_from_counts = false;
    std::vector<Tree> given{best.tree};
    for (int round = 0, quiet = 0; round < kMostRounds && quiet < quiet_rounds(partition); ++round) {
        std::vector<Tree> trees =
            run(round == 0 ? kStarts : kChallenges, settings.starts, best.partition, given);
        trees.push_back(best.tree);
        const Tree winner = run(kFusions, 1, best.partition, trees)[0];
        const double before = best.log_likelihood;
        if (robinson_foulds(winner, best.tree) > 0) {
            Fit fitted = fit_roughly(executor, {alignment, winner, best.partition});
            if (fitted.log_likelihood > before) best = std::move(fitted);
        }
        given = round == 0 ? std::vector{best.tree} : std::vector{best.tree, given[0]};
        quiet = round > 0 && best.log_likelihood < before + kLeastRoundGain ? quiet + 1 : 0;
    }
    const Fit result =
        polish(executor, alignment, fit_model(executor, {alignment, best.tree, best.partition}));
    record.put(last, partition.is_unlinked() ? best_unlinked(executor, {alignment, result.tree, partition},
                                                             record, settings.starts)
                                             : ScoredTree{result.log_likelihood, result.tree});
    record.flush();
    return record[last].tree;
}

Tree quick_tree(Executor& executor, const Alignment& alignment, const Partition& partition,
                const KeptStart& start) {
    if (alignment.sequences() < kFewestToSearch) return star_tree(alignment.sequences());
    const Fit first =
        fit_roughly(executor, {alignment, first_tree(alignment, start), searchable(partition, alignment)});
    return climbed(likely_patterns(alignment, first.partition, first.tree, kRough), to_topology(first.tree));
}

}  // namespace esr::inline search
