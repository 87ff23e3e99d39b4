#include "engine/cv/topology/folds.hpp"

#include <algorithm>
#include <cereal/types/map.hpp>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "engine/cv/topology/other_tree.hpp"
#include "engine/cv/topology/tuning.hpp"
#include "engine/fit/fit.hpp"
#include "engine/search/explore.hpp"
#include "engine/search/search.hpp"
#include "engine/tasks/task_kind.hpp"

namespace esr::inline cv::inline topology {
namespace {

/// The splits whose branches have some length. Trees that differ only in the others are the same.
std::set<Key> resolved_splits(const Topology& topology) {
    const std::vector<Key> keys = split_keys(topology);
    std::set<Key> resolved;
    for (int end = topology.tips; end < topology.ends(); ++end)
        if (topology.is_inner_branch(end) && has_length(topology.length[end])) resolved.insert(keys[end]);
    return resolved;
}

struct Contender {
    Topology topology;
    double gain_bound;  ///< The most that it may gain on the full data's tree, once both are fitted.
};

/// Distinct, and the one that may gain most first.
std::vector<Contender> search_fold(const Baseline& baseline, const Alignment& training, Cell cell,
                                   std::span<const Rival> rivals) {
    const Tree tree = fitted_tree(baseline);
    const SitePatterns data = likely_patterns(training, baseline.optimum.partition, tree, kFine);
    Climber climber(data, to_topology(tree));
    climber.wake(cell.sequence, 3);
    for (const Rival& rival : rivals)
        for (const int end : new_branches(climber.topology(), rival.topology)) climber.wake(end, 2);
    climber.smooth_awake(kLengthTolerance);
    const Candidate home = climber.state();

    std::vector<Contender> contenders;
    std::set<std::set<Key>> seen;
    const auto enter = [&](const Rival& from) {
        const double gain_bound =
            climber.log_likelihood() - home.log_likelihood + from.fit_gain + from.leads[0].margin;
        if (seen.insert(resolved_splits(climber.topology())).second)
            contenders.push_back({climber.topology(), gain_bound});
    };
    Candidate leader{home.topology, -INFINITY};
    const Rival* leading = rivals.data();
    std::vector<Tree> donors;
    for (const Rival& rival : rivals) {
        climber.restore(home);
        climber.visit(rival.topology, 2);
        climber.wake(cell.sequence, 3);
        climber.smooth_awake(kLengthTolerance);
        enter(rival);
        climb_away_from(climber, home.topology);
        enter(rival);
        donors.push_back(to_tree(climber.topology()));
        if (climber.log_likelihood() <= leader.log_likelihood) continue;
        leader = climber.state();
        leading = &rival;
    }
    // Rivals in different regions can win together.
    climber.restore(leader);
    if (leader.log_likelihood > home.log_likelihood) fuse(climber, donors);
    follow_up(climber, home.topology);
    enter(*leading);
    std::ranges::stable_sort(contenders, std::greater{}, &Contender::gain_bound);
    return contenders;
}

Distribution predict(Alignment training, const Fit& fitted, Cell cell) {
    for (std::string& row : training.rows) row = row.substr(cell.column, 1);
    const int tip = tips_by_sequence(fitted.tree)[cell.sequence];
    Partition partition = fitted.partition;
    partition.block_by_column = {partition.block_of(cell.column)};
    return marginal_reconstructions(inline_executor(), training, fitted.tree, partition)[tip][0];
}

/// Searches the training data from each rival, whose one lead is this cell's. Then fits the full data's
/// tree and those that may beat it, and predicts the cell on the best.
TopologyFold settle_fold(const Baseline& baseline, Cell cell, std::span<const Rival> rivals) {
    Alignment training = baseline.problem.alignment;
    training.rows[cell.sequence][cell.column] = '-';
    const auto fit_on = [&](const Tree& tree) {
        return fit_other_tree(baseline, training, tree, kFoldFitGain);
    };
    std::optional<Fit> kept, moved;
    double gain = kLeastTopologyGain;
    for (const Contender& contender : search_fold(baseline, training, cell, rivals)) {
        if (contender.gain_bound <= gain) break;
        if (!kept) kept = fit_on(fitted_tree(baseline));
        Fit fitted = fit_on(to_tree(contender.topology));
        if (fitted.log_likelihood - kept->log_likelihood <= gain) continue;
        gain = fitted.log_likelihood - kept->log_likelihood;
        moved = std::move(fitted);
    }
    if (!moved || !kept) return {cell};
    // Both began at lengths that had seen the residue, which a ridge or a second peak would carry into its
    // prediction.
    const auto afresh = [&](const Tree& tree) {
        return fit_model(inline_executor(),
                         with_own_start(inline_executor(), {training, tree, baseline.problem.partition}));
    };
    kept = afresh(kept->tree);
    moved = afresh(moved->tree);
    gain = moved->log_likelihood - kept->log_likelihood;
    if (gain <= kLeastTopologyGain) return {cell};
    const Distribution prediction = predict(training, *moved, cell);
    const int truth = baseline.problem.alignment.state(cell.sequence, cell.column);
    // Ambiguous characters are not scored, so they add nothing to a sequence's LnP.
    const double shift =
        truth == kNone ? 0
                       : floored_log(prediction[truth]) - floored_log(predict(training, *kept, cell)[truth]);
    return {cell,
            robinson_foulds(kept->tree, moved->tree),
            gain,
            shift,
            moved->convergence.iterations,
            moved->convergence.converged,
            prediction};
}

using Rivals = std::vector<Rival>;

Task<std::size_t, Rivals> prepare_scans(Problem problem, Curvature curvature, std::uint64_t seed) {
    return [baseline = std::make_shared<const Baseline>(std::move(problem), std::move(curvature)),
            seed](std::size_t task) { return scan_rivals(*baseline, seed, static_cast<int>(task)); };
}

Task<std::pair<Cell, Rivals>, TopologyFold> prepare_contests(Problem problem, Curvature curvature) {
    return [baseline = std::make_shared<const Baseline>(std::move(problem), std::move(curvature))](
               const auto& task) { return settle_fold(*baseline, task.first, task.second); };
}

const TaskKind kScans("scans of rival trees", prepare_scans);
const TaskKind kContests("folds that may move the tree", prepare_contests);

/// These results vary in size, so they are saved together, as a checkpoint.
TaskRecord<Rivals> scan_record(int tasks, const ScanCheckpoint& checkpoint) {
    TaskRecord<Rivals> record(tasks);
    std::map<int, Bytes> saved;
    if (!checkpoint.resume.empty()) saved = from_bytes<std::map<int, Bytes>>(checkpoint.resume);
    for (const auto& [task, bytes] : saved) record.results.at(task) = from_bytes<Rivals>(bytes);
    record.save = [&checkpoint, saved, tasks](std::size_t task, const Rivals& rivals) mutable {
        saved[static_cast<int>(task)] = to_bytes(rivals);
        if (checkpoint.save) checkpoint.save(to_bytes(saved), static_cast<int>(saved.size()), tasks);
    };
    return record;
}

std::vector<Contest> group_by_cell(const std::vector<Rival>& rivals) {
    std::map<Cell, std::multimap<double, int, std::greater<>>> leads;
    for (int index = 0; index < std::ssize(rivals); ++index)
        for (const FoldLead& lead : rivals[index].leads) leads[lead.cell].emplace(lead.lead, index);
    std::vector<Contest> contests;
    for (const auto& [cell, by_lead] : leads) {
        Contest& contest = contests.emplace_back(Contest{cell});
        for (const auto& [lead, rival] : by_lead)
            if (contest.rivals.size() < kRivalsPerFold) contest.rivals.push_back(rival);
    }
    return contests;
}

}  // namespace

TopologyRefits::TopologyRefits(Executor& executor, const Problem& problem, const Fit& full,
                               std::uint64_t seed, const ScanCheckpoint& checkpoint)
    : executor_(executor), problem_(problem) {
    if (problem.alignment.sequences() < kFewestToSearch) return;
    curvature_ = measure_curvature(executor, problem, full);
    TaskRecord<Rivals> record = scan_record(rival_task_count(problem), checkpoint);
    kScans.open(executor, problem, curvature_, seed)
        .run_missing(record, task_range(0, record.results.size()), std::identity());
    std::set<Key> seen;
    for (std::size_t task = 0; task < record.results.size(); ++task) {
        for (const Rival& rival : record[task])
            if (seen.insert(topology_key(rival.topology)).second) rivals_.push_back(rival);
    }
    contests_ = group_by_cell(rivals_);
}

void TopologyRefits::settle(const std::vector<Cell>& cells, const std::vector<std::size_t>& wanted,
                            TaskRecord<TopologyFold>& record) const {
    if (wanted.empty()) return;
    kContests.open(executor_, problem_, curvature_).run_missing(record, wanted, [&](std::size_t task) {
        Rivals rivals;
        for (const int index : std::ranges::lower_bound(contests_, cells[task], {}, &Contest::cell)->rivals) {
            std::erase_if(rivals.emplace_back(rivals_[index]).leads,
                          [&](const FoldLead& lead) { return lead.cell != cells[task]; });
        }
        return std::pair(cells[task], std::move(rivals));
    });
}

}  // namespace esr::inline cv::inline topology
