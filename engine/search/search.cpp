#include "engine/search/search.hpp"

#include <algorithm>
#include <cmath>

#include "engine/search/explore.hpp"
#include "engine/search/starts.hpp"

namespace esr {
namespace {

constexpr int kMostRounds = 10;
constexpr double kLeastRoundGain = 0.1;

/// Detours start from the rivals that lose less.
constexpr double kDetourLoss = 6;
/// After the first round of detours, only branches this near a change get more.
constexpr int kNearChange = 2;
/// Tasks share the branches in runs, since neighbours lead to the same trees and use the same messages.
constexpr int kBranchesInRun = 8;

/// One start in this many of the later rounds is a ratchet from the best tree.
constexpr int kRatchetEvery = 3;
/// A tree that is further from the best than this gets a model of its own.
constexpr int kFewSplits = 6;

/// On so few sequences the model's parameters move with the topology, so close rivals get fits of their own.
constexpr int kFewSequences = 10;
constexpr double kRivalLoss = 3;
constexpr double kLeastFitGain = 0.001;

/// The search ends after this many rounds in a row that each gain less than `kLeastRoundGain`. With one rate
/// for all columns, a round costs half as much and the likelihood has more summits.
int quiet_rounds(const Model& model) { return components(model).size() == 1 ? 4 : 3; }

/// A model that estimates its exchangeabilities has adapted to the best tree, by about this much for each
/// split in which another differs. A region within that is kept until a fit of its own can judge it.
double handicap(const Model& model) { return model.estimate_exchangeabilities ? 0.2 : 0; }

/// The first start is the given tree, which is then the distance tree. For the others it only picks the
/// rates.
Numbers climb_from_start(const Alignment& alignment, const Assignment& task) {
    const SearchData data = likely_data(alignment, task.model, task.trees[0], kRough);
    Random random = random_stream(task.seed, task.index);
    return scored_row(data, climbed(data, task.index == 0 ? to_topology(task.trees[0])
                                                          : parsimony_start(alignment, random)));
}

/// A task's share of the branches from which detours are due. `examined` has had them from all of its own.
std::vector<int> detour_branches(const Topology& topology, const Tree* examined, Share share) {
    std::vector<char> due(topology.ends(), examined == nullptr ? 1 : 0);
    if (examined != nullptr) {
        for (const int end : new_branches(topology, to_topology(*examined)))
            for (const int near : branches_around(topology, end, kNearChange))
                due[near] = due[topology.across[near]] = 1;
    }
    std::vector<int> branches;
    int count = 0;
    for (const int end : branches_in_order(topology))
        if (due[end] != 0 && count++ / kBranchesInRun % share.parts == share.part) branches.push_back(end);
    return branches;
}

/// The better trees that a task's share of the detours leads to.
std::vector<Tree> better_by_detours(const SearchData& data, const Assignment& task) {
    Climber climber(data, to_topology(task.trees[0]));
    climber.smooth(0.01);
    const Tree* examined = task.trees.size() > 1 ? &task.trees[1] : nullptr;
    std::vector<Candidate> found =
        detours(climber, detour_branches(climber.topology(), examined, task.share), kDetourLoss);
    std::ranges::stable_sort(found, std::greater{}, &Candidate::log_likelihood);
    std::vector<Tree> trees;
    for (const Candidate& candidate : found) {
        if (candidate.log_likelihood > climber.log_likelihood() + kLeastGain)
            trees.push_back(to_tree(candidate.topology));
    }
    return trees;
}

Tree new_start(const Alignment& alignment, const Assignment& task, const SearchData& around_best) {
    Random random = random_stream(task.seed, task.index);
    // Such a model draws climbs to the best tree already, and its rates would add to that.
    if (task.model.estimate_exchangeabilities) return other_summit(alignment, task.model, random);
    if (task.share.part % kRatchetEvery == kRatchetEvery - 1)
        return to_tree(ratchet(around_best, to_topology(task.trees[0]), random));
    return climbed(around_best, parsimony_start(alignment, random));
}

/// A new start, which then takes whatever the best tree and its detours do better. It is not the other way
/// round because a region that is arranged quite differently pays only with the lengths, rates and model that
/// suit it. The best tree comes first, and a second is the one that the last round began with.
Numbers challenge_best(const Alignment& alignment, const Assignment& task) {
    const Tree& best = task.trees[0];
    const SearchData around_best = likely_data(alignment, task.model, best, kRough);
    const Tree start = new_start(alignment, task, around_best);
    std::vector<Tree> donors = better_by_detours(around_best, task);
    donors.insert(donors.begin(), best);
    const Tree tree =
        fused(likely_data(alignment, task.model, start, kRough), start, donors, handicap(task.model));
    if (robinson_foulds(tree, best) <= kFewSplits) return scored_row(around_best, tree);
    const Fit fitted = fit_roughly(inline_executor(), {alignment, tree, task.model});
    return tree_row(fitted.log_likelihood, fitted.tree);
}

/// Gives the first tree the best of the others.
Numbers fuse_trees(const Alignment& alignment, const Assignment& task) {
    const SearchData data = likely_data(alignment, task.model, task.trees[0], kFine);
    return scored_row(data, fused(data, task.trees[0], task.trees, handicap(task.model)));
}

const JobKind kStarts("starts of a tree search", prepare<climb_from_start>);
const JobKind kChallenges("later rounds of a tree search", prepare<challenge_best>);
const JobKind kFusions("fusions of a tree search", prepare<fuse_trees>);

std::vector<Tree> best_first(const TaskRecord& record, std::vector<std::size_t> tasks) {
    std::ranges::stable_sort(tasks, std::greater{}, [&](std::size_t task) { return record.rows[task][0]; });
    std::vector<Tree> trees;
    trees.reserve(tasks.size());
    for (const std::size_t task : tasks) trees.push_back(row_tree(record.rows[task]));
    return trees;
}

/// Other topologies that may be better once every parameter is fitted to them.
std::vector<Tree> last_rivals(const Alignment& alignment, const Fit& best) {
    const SearchData data = likely_data(alignment, best.model, best.tree, kFinest);
    Climber climber(data, to_topology(best.tree));
    climber.climb();
    std::vector<Tree> rivals{to_tree(climber.topology())};
    if (alignment.sequences() <= kFewSequences) {
        for (const int branch : branches_in_order(climber.topology()))
            for (const Candidate& rival : climber.rivals(branch, kRivalLoss))
                rivals.push_back(to_tree(rival.topology));
    }
    std::erase_if(rivals, [&](const Tree& rival) { return robinson_foulds(rival, best.tree) == 0; });
    return rivals;
}

Fit polish(Executor& executor, const Alignment& alignment, Fit best) {
    for (double before = -INFINITY; best.log_likelihood > before;) {
        before = best.log_likelihood;
        for (const Tree& rival : last_rivals(alignment, best)) {
            Fit fitted = fit(executor, {alignment, rival, best.model});
            if (fitted.log_likelihood > best.log_likelihood + kLeastFitGain) best = std::move(fitted);
        }
    }
    return best;
}

}  // namespace

std::size_t search_rows(const SearchSettings& settings) { return kMostRounds * (settings.starts + 1) + 1; }

Tree search_tree(Executor& executor, const Alignment& alignment, const Model& model,
                 const SearchSettings& settings, TaskRecord& record) {
    if (alignment.sequences() < kFewestToSearch) return star_tree(alignment.sequences());
    const std::size_t last = search_rows(settings) - 1;
    if (!record.rows.at(last).empty()) return row_tree(record.rows[last]);

    std::size_t next = 0;
    const auto run = [&](const JobKind& kind, int count, const Model& fitted,
                         const std::vector<Tree>& trees) {
        const std::vector<std::size_t> tasks = task_range(next, count);
        const auto assign = [&](std::size_t task) {
            return Assignment{0, settings.seed, fitted, trees, false, {static_cast<int>(task - next), count}};
        };
        run_missing(executor, kind, alignment, tasks, assign, record);
        next += count;
        return best_first(record, tasks);
    };
    Fit best = fit_roughly(executor, {alignment, to_tree(distance_start(alignment)), model});
    best.model.start_from_counts = false;  // Later fits go on from these frequencies.
    std::vector<Tree> given{best.tree};
    for (int round = 0, quiet = 0; round < kMostRounds && quiet < quiet_rounds(model); ++round) {
        std::vector<Tree> trees = run(round == 0 ? kStarts : kChallenges, settings.starts, best.model, given);
        trees.push_back(best.tree);
        const Tree winner = run(kFusions, 1, best.model, trees)[0];
        const double before = best.log_likelihood;
        if (robinson_foulds(winner, best.tree) > 0) {
            Fit fitted = fit_roughly(executor, {alignment, winner, best.model});
            if (fitted.log_likelihood > before) best = std::move(fitted);
        }
        given = round == 0 ? std::vector{best.tree} : std::vector{best.tree, given[0]};
        quiet = round > 0 && best.log_likelihood < before + kLeastRoundGain ? quiet + 1 : 0;
    }
    const Fit result = polish(executor, alignment, fit(executor, {alignment, best.tree, best.model}));
    record.put(last, tree_row(result.log_likelihood, result.tree));
    return result.tree;
}

Tree quick_tree(Executor& executor, const Alignment& alignment, const Model& model) {
    if (alignment.sequences() < kFewestToSearch) return star_tree(alignment.sequences());
    const Fit first = fit_roughly(executor, {alignment, to_tree(distance_start(alignment)), model});
    return climbed(likely_data(alignment, first.model, first.tree, kRough), to_topology(first.tree));
}

}  // namespace esr
