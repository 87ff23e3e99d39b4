#include "engine/search/rivals.hpp"

#include <algorithm>
#include <cereal/types/map.hpp>
#include <cmath>
#include <set>

#include "engine/search/explore.hpp"
#include "engine/search/tuning.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

struct Rival {
    Topology topology = Topology();
    double gain = 0;   ///< On the best tree, under that tree's model.
    double bound = 0;  ///< With the most that a fit of its own may add.
};

/// The best tree, as each process prepares it for its tasks.
class Incumbent {
public:
    Incumbent(const Alignment& alignment, const Fit& best, Fidelity fidelity)
        : data_(likely_patterns(alignment, best.partition, best.tree, fidelity)),
          home_(to_topology(best.tree)),
          model_parameters_(best.free_parameters - (2 * home_.tips - 3)) {}

    /// What a fit of its own may add to a tree with so many other splits.
    [[nodiscard]] double margin(std::size_t splits) const {
        return kCloseLoss + (kAdaptation + kAdaptationByParameter * model_parameters_) *
                                static_cast<double>(splits) / (home_.tips - 3);
    }

    /// Where a climb from the tree with this region ends or, if that turns back, where it began. None unless
    /// it is close.
    [[nodiscard]] std::vector<Rival> with(const Splits& region) const {
        Climber climber(data_, home_);
        const double home = climber.log_likelihood(), close = home - margin(region.size());
        climber.visit(with_region(home_, region), 2);
        climber.smooth_awake(1);
        const Candidate given = climber.state();
        if (given.log_likelihood < close - kPromising) return {};
        climber.climb_awake();
        if (topology_key(climber.topology()) == topology_key(home_)) climber.restore(given);
        if (climber.log_likelihood() < close - kClose) return {};
        if (region.size() > 1) smooth_around_changes(climber, home_);
        std::vector<Rival> found;
        keep_if_close(climber.state(), home, found);
        return found;
    }

    [[nodiscard]] std::vector<Rival> one_move_from(const std::vector<int>& branches) const {
        Climber climber(data_, home_);
        std::vector<Rival> found;
        for (const int branch : branches)
            for (const Candidate& rival : climber.rivals(branch, margin(1)))
                keep_if_close(rival, climber.log_likelihood(), found);
        return found;
    }

private:
    void keep_if_close(const Candidate& rival, double home, std::vector<Rival>& found) const {
        // Branches without length only rearrange a polytomy, and so does an exact tie.
        const std::size_t splits = std::ranges::count_if(new_branches(rival.topology, home_), [&](int end) {
            return has_length(rival.topology.length[end]);
        });
        const double gain = rival.log_likelihood - home;
        if (gain > kClearGain || (splits > 0 && std::abs(gain) > kLeastFitGain && gain + margin(splits) > 0))
            found.push_back({rival.topology, gain, gain + margin(splits)});
    }

    SitePatterns data_;
    Topology home_;
    int model_parameters_;
};

Task<Splits, std::vector<Rival>> prepare_regions(const Alignment& alignment, const Fit& best) {
    return [incumbent = Incumbent(alignment, best, kFine)](const Splits& region) {
        return incumbent.with(region);
    };
}

Task<std::vector<int>, std::vector<Rival>> prepare_neighbours(const Alignment& alignment, const Fit& best) {
    return [incumbent = Incumbent(alignment, best, kFinest)](const std::vector<int>& branches) {
        return incumbent.one_move_from(branches);
    };
}

/// So few sequences may leave the model several peaks.
Fit own_fit(Executor& executor, const Problem& problem) {
    return problem.alignment.sequences() <= kFewSequences ? fit_model(executor, problem)
                                                          : fit_roughly(executor, problem);
}

Fit fit_rival(const Tree& rival, const Alignment& alignment, const Partition& partition) {
    return own_fit(inline_executor(), {alignment, rival, partition});
}

const TaskKind kRegions("regions of rival trees", prepare_regions);
const TaskKind kNeighbours("neighbours of the best tree", prepare_neighbours);
const TaskKind kRivalFits("fits of rival trees", fit_rival);

template <class Input, class Result>
std::vector<Result> run_all(const TypedJob<Input, Result>& job, const std::vector<Input>& inputs) {
    std::vector<Result> results(inputs.size());
    job.run(
        inputs.size(), [&](std::size_t task) { return inputs[task]; },
        [&](std::size_t task, Result result) { results[task] = std::move(result); });
    return results;
}

/// The one that gains most comes first.
std::vector<Rival> distinct(const std::vector<std::vector<Rival>>& by_task) {
    std::vector<Rival> rivals;
    for (const std::vector<Rival>& some : by_task) rivals.insert(rivals.end(), some.begin(), some.end());
    std::ranges::stable_sort(rivals, std::greater{}, &Rival::gain);
    std::set<Key> seen;
    std::vector<Rival> kept;
    for (Rival& rival : rivals)
        if (seen.insert(topology_key(rival.topology)).second) kept.push_back(std::move(rival));
    return kept;
}

/// The fusion of the rivals that gain under the best tree's model or, failing that, the best of the closest
/// under their own. None if neither beats the best tree.
std::optional<Fit> winner(Executor& executor, const Alignment& alignment, const Fit& best,
                          std::vector<Rival> rivals) {
    const auto wins = [&](const Fit& fitted) {
        return fitted.log_likelihood > best.log_likelihood + kLeastFitGain;
    };
    std::vector<Tree> gaining;
    for (const Rival& rival : rivals)
        if (rival.gain > kClearGain) gaining.push_back(to_tree(rival.topology));
    if (!gaining.empty()) {
        const Tree tree =
            gaining.size() == 1
                ? gaining[0]
                : fused(likely_patterns(alignment, best.partition, gaining[0], kFine), gaining[0], gaining);
        if (Fit fitted = own_fit(executor, {alignment, tree, best.partition}); wins(fitted)) return fitted;
    }
    if (rivals.empty()) return std::nullopt;
    std::ranges::stable_sort(rivals, std::greater{}, &Rival::bound);
    rivals.resize(std::min(rivals.size(), kMostRivalFits));
    const std::vector<Fit> fits =
        run_all(kRivalFits.open(executor, alignment, best.partition),
                vector_of(rivals, [](const Rival& rival) { return to_tree(rival.topology); }));
    const Fit& highest = *std::ranges::max_element(fits, {}, &Fit::log_likelihood);
    return wins(highest) ? std::optional(highest) : std::nullopt;
}

/// Takes a winner, and tries the others' regions on that, until none wins.
Fit judge(Executor& executor, const Alignment& alignment, Fit best, std::vector<Rival> rivals) {
    while (std::optional<Fit> next = winner(executor, alignment, best, rivals)) {
        const Splits taken = split_lengths(next->tree);
        std::vector<Splits> regions;
        for (const Rival& rival : rivals)
            for (Splits& region : differing_regions(to_tree(rival.topology), best.tree))
                if (!std::ranges::all_of(region, [&](const auto& one) { return taken.contains(one.first); }))
                    regions.push_back(std::move(region));
        best = *std::move(next);
        if (regions.empty()) break;
        rivals = distinct(run_all(kRegions.open(executor, alignment, best), regions));
    }
    return best;
}

}  // namespace

Fit judge_regions(Executor& executor, const Alignment& alignment, Fit best, std::vector<Splits> regions) {
    if (regions.empty()) return best;
    std::ranges::stable_sort(regions, std::greater{}, &Splits::size);
    std::vector<Rival> rivals = distinct(run_all(kRegions.open(executor, alignment, best), regions));
    return judge(executor, alignment, std::move(best), std::move(rivals));
}

Fit judge_neighbours(Executor& executor, const Alignment& alignment, Fit best) {
    for (double before = -INFINITY; best.log_likelihood > before;) {
        before = best.log_likelihood;
        std::vector<std::vector<int>> runs;
        for (const int branch : branches_in_order(to_topology(best.tree))) {
            if (runs.empty() || runs.back().size() == kBranchesInRun) runs.emplace_back();
            runs.back().push_back(branch);
        }
        std::vector<Rival> rivals = distinct(run_all(kNeighbours.open(executor, alignment, best), runs));
        best = judge(executor, alignment, std::move(best), std::move(rivals));
    }
    return best;
}

}  // namespace esr::inline search
