#include "engine/search/search.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/search/explore.hpp"
#include "engine/search/pieces.hpp"
#include "engine/search/rivals.hpp"
#include "engine/search/starts.hpp"
#include "engine/search/sweeps.hpp"
#include "engine/search/tuning.hpp"
#include "engine/search/unlinked.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

Tree first_tree(const Alignment& alignment, const KeptStart& start) {
    return start ? start() : to_tree(starting_tree(alignment));
}

struct RoundTask {
    std::uint64_t index = 0;    ///< Of its result, and of its random stream.
    int start = 0;              ///< Its place among the round's starts,
    std::vector<int> branches;  ///< or else the branches to take detours from.
};

/// The best tree with whatever its detours do better.
Tree after_detours(const SitePatterns& data, const Tree& best, const std::vector<int>& branches) {
    Climber climber(data, to_topology(best));
    std::vector<Candidate> found = detours(climber, branches, kDetourLoss);
    std::ranges::stable_sort(found, std::greater{}, &Candidate::log_likelihood);
    std::vector<Tree> better;
    for (const Candidate& candidate : found) {
        if (candidate.log_likelihood > climber.log_likelihood() + kClearGain)
            better.push_back(to_tree(candidate.topology));
    }
    return better.empty() ? best : fused(data, better[0], better);
}

/// Task 0 climbs from the best tree, which is then the starting tree.
Task<RoundTask, ScoredTree> prepare_round(const Alignment& alignment, const Fit& best, std::uint64_t seed) {
    return [=, data = likely_patterns(alignment, best.partition, best.tree, kRough)](const RoundTask& task) {
        const auto find = [&] {
            if (!task.branches.empty()) return after_detours(data, best.tree, task.branches);
            if (task.index == 0) return climbed(data, to_topology(best.tree));
            Random random = random_stream(seed, task.index);
            const bool is_first_round = task.index == task.start;
            if (!is_first_round && task.start % kRatchetEvery == kRatchetEvery - 1)
                return to_tree(ratchet(data, to_topology(best.tree), random));
            return climbed(data, parsimony_start(alignment, random));
        };
        const Tree tree = find();
        return ScoredTree{exact_log_likelihood(data, tree), tree};
    };
}

const TaskKind kRounds("rounds of a tree search", prepare_round);

/// By task, the branches to take detours from: all, or those near a change from `examined`, the tree whose
/// detours the last round tried.
std::vector<std::vector<int>> detour_branches(const Topology& topology,
                                              const std::optional<Topology>& examined) {
    std::vector<char> due(topology.ends(), examined ? 0 : 1);
    if (examined) {
        for (const int end : new_branches(topology, *examined))
            for (const int near : branches_around(topology, end, kNearChange))
                due[near] = due[topology.across[near]] = 1;
    }
    std::vector<int> all = branches_in_order(topology);
    std::erase_if(all, [&](int end) { return due[end] == 0; });
    const std::size_t tasks =
        std::min<std::size_t>(kDetourTasks, (all.size() + kBranchesInRun - 1) / kBranchesInRun);
    std::vector<std::vector<int>> shares(tasks);
    for (std::size_t k = 0; k < all.size(); ++k) shares[k * tasks / all.size()].push_back(all[k]);
    return shares;
}

/// The search of a whole tree. In its table, each round has rows for its starts, then for its detours, and
/// then one for the best tree so far.
class Rounds {
public:
    Rounds(Executor& executor, const Problem& start, const SearchSettings& settings,
           const OpenRecord<ScoredTree>& open)
        : executor_(executor),
          alignment_(start.alignment),
          settings_(settings),
          record_(open("", first_row(kMostRounds))),
          ahead_(record_.results.size()),
          best_(fit_roughly(executor, start)) {
        // Later fits go on from these frequencies.
        for (Model& model : best_.partition.models) model.start_from_counts = false;
    }

    Fit run() {
        for (int round = 0, quiet = 0; round < kMostRounds && quiet < quiet_rounds(); ++round) {
            const double before = best_.log_likelihood;
            const std::vector<ScoredTree> found =
                explore(round, std::min(round + quiet_rounds() - quiet, kMostRounds));
            take_best(round, found);
            quiet = round > 0 && best_.log_likelihood < before + kLeastRoundGain ? quiet + 1 : 0;
        }
        return judge_neighbours(executor_, alignment_,
                                fit_model(executor_, {alignment_, best_.tree, best_.partition}));
    }

    /// Every tree that a task ended on.
    [[nodiscard]] std::vector<ScoredTree> trees() const {
        std::vector<ScoredTree> all;
        for (const std::optional<ScoredTree>& result : record_.results)
            if (result) all.push_back(*result);
        return all;
    }

private:
    [[nodiscard]] std::size_t first_row(int round) const {
        return static_cast<std::size_t>(round) * (settings_.starts + kDetourTasks + 1);
    }

    /// The further the starts end below the best tree, the more local optima there are, and the less a round
    /// without a gain proves.
    [[nodiscard]] int quiet_rounds() const {
        if (ends_.empty()) return kFewestQuietRounds;
        std::vector<double> sorted = ends_;
        std::ranges::sort(sorted);
        const double shortfall = best_.log_likelihood - sorted[sorted.size() / 2];
        return static_cast<int>(std::clamp<double>(kFewestQuietRounds + shortfall / kShortfallPerRound,
                                                   kFewestQuietRounds, kMostQuietRounds));
    }

    /// The trees of a round's starts and detours, the best first. Workers that would be idle run the starts
    /// of the rounds before `end`, which are kept only if the best tree stays as it is until then.
    std::vector<ScoredTree> explore(int round, int end) {
        const Topology home = to_topology(best_.tree);
        const auto detours = round == 0 ? std::vector<std::vector<int>>()
                                        : detour_branches(home, std::exchange(examined_, home));
        const std::vector<std::size_t> own = task_range(first_row(round), settings_.starts + detours.size());
        std::vector<std::size_t> tasks;
        for (const std::size_t task : own) {
            if (!record_.results[task] && ahead_.results[task]) record_.put(task, ahead_[task]);
            if (!record_.results[task]) tasks.push_back(task);
        }
        for (int later = round + 1; round > 0 && later < end && !tasks.empty(); ++later)
            for (const std::size_t task : task_range(first_row(later), settings_.starts))
                if (std::ssize(tasks) < executor_.workers() && !record_.results[task]) tasks.push_back(task);
        ahead_.save = [this, last = own.back()](std::size_t task, const ScoredTree& result) {
            if (task <= last) record_.put(task, result);
        };
        ahead_.flush = record_.flush;
        if (!tasks.empty()) {
            kRounds.open(executor_, alignment_, best_, settings_.seed)
                .run_missing(ahead_, tasks, [&](std::size_t task) {
                    const int place = static_cast<int>(task % first_row(1));
                    return RoundTask{
                        task, place,
                        place < settings_.starts ? std::vector<int>() : detours[place - settings_.starts]};
                });
        }
        std::vector<ScoredTree> found = vector_of(own, [&](std::size_t task) { return record_[task]; });
        for (int start = 0; round > 0 && start < settings_.starts; ++start)
            ends_.push_back(found[start].log_likelihood);
        std::ranges::stable_sort(found, std::greater{}, &ScoredTree::log_likelihood);
        return found;
    }

    /// The regions of these trees that the best tree lacks, and that have not been tried on it.
    std::vector<Splits> new_regions(const std::vector<ScoredTree>& found) {
        std::vector<Splits> regions;
        for (const ScoredTree& other : found)
            for (Splits& region : differing_regions(other.tree, best_.tree))
                if (tried_.insert(vector_of(region, &Splits::value_type::first)).second)
                    regions.push_back(std::move(region));
        return regions;
    }

    /// The fit is always made anew from the tree, so that a resumed search has the same one.
    void move_to(const Tree& tree) {
        if (robinson_foulds(tree, best_.tree) == 0) return;
        Fit fitted = fit_roughly(executor_, {alignment_, tree, best_.partition});
        if (fitted.log_likelihood <= best_.log_likelihood) return;
        best_ = std::move(fitted);
        std::ranges::fill(ahead_.results, std::nullopt);
        tried_.clear();
    }

    void take_best(int round, std::vector<ScoredTree> found) {
        if (found[0].log_likelihood > best_.log_likelihood + kClearGain) {
            found.push_back({best_.log_likelihood, best_.tree});
            move_to(found[0].tree);
        }
        const std::vector<Splits> regions = new_regions(found);
        move_to(record_
                    .get(first_row(round + 1) - 1,
                         [&] {
                             const Fit judged = judge_regions(executor_, alignment_, best_, regions);
                             return ScoredTree{judged.log_likelihood, judged.tree};
                         })
                    .tree);
    }

    Executor& executor_;
    const Alignment& alignment_;
    SearchSettings settings_;
    TaskRecord<ScoredTree> record_;
    TaskRecord<ScoredTree> ahead_;  ///< What tasks have found from the present best tree.
    Fit best_;
    std::vector<double> ends_;  ///< The log-likelihoods of the starts after the first round.
    std::optional<Topology> examined_;
    std::set<std::vector<Split>> tried_;
};

ScoredTree climb_with_own_lengths(const Tree& start, const Alignment& alignment, const Partition& partition) {
    const Fit fitted = climb_unlinked({alignment, start, partition});
    return {fitted.log_likelihood, fitted.tree};
}

const TaskKind kUnlinkedClimbs("climbs under free lengths", climb_with_own_lengths);

/// Climbs from a linked search's result, and from the best of its other trees, `count` in all.
ScoredTree best_unlinked(Executor& executor, const Problem& linked_best, std::vector<ScoredTree> seen,
                         int count) {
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

bool is_searched_in_pieces(const Alignment& alignment) { return alignment.sequences() > kMostSearchedWhole; }

ScoredTree search_tree(Executor& executor, const Alignment& alignment, const Partition& partition,
                       const SearchSettings& settings, const SearchRecords& records, const KeptStart& start) {
    if (alignment.sequences() < kFewestToSearch) return {NAN, star_tree(alignment.sequences())};
    const Problem problem{alignment, first_tree(alignment, start), searchable(partition, alignment)};
    ScoredTree linked;
    std::vector<ScoredTree> others;
    if (is_searched_in_pieces(alignment)) {
        linked = search_in_pieces(executor, problem, settings, records.sweeps);
    } else {
        Rounds rounds(executor, problem, settings, records.rounds);
        const Fit best = rounds.run();
        linked = {best.log_likelihood, best.tree};
        others = rounds.trees();
    }
    if (!partition.is_unlinked()) return linked;
    return best_unlinked(executor, {alignment, linked.tree, partition}, std::move(others), settings.starts);
}

Tree quick_tree(Executor& executor, const Alignment& alignment, const Partition& partition,
                const SearchRecords& records, const KeptStart& start) {
    if (alignment.sequences() < kFewestToSearch) return star_tree(alignment.sequences());
    const Problem problem{alignment, first_tree(alignment, start), searchable(partition, alignment)};
    if (is_searched_in_pieces(alignment))
        return search_in_pieces(executor, problem, {.starts = 0}, records.sweeps).tree;
    const Fit first = fit_roughly(executor, problem);
    return climbed(likely_patterns(alignment, first.partition, first.tree, kRough), to_topology(first.tree));
}

double search_bytes(const Alignment& alignment, const Partition& partition) {
    const double whole = incremental_bytes(alignment, partition);
    if (!is_searched_in_pieces(alignment) || partition.is_unlinked()) return whole;
    return std::max(piece_pass_bytes(alignment, partition), whole * kPieceTips / alignment.sequences());
}

}  // namespace esr::inline search
