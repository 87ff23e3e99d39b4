#include "engine/studies/topology/folds.hpp"

#include <algorithm>
#include <cereal/types/map.hpp>
#include <map>
#include <set>

#include "engine/fit/serialise.hpp"
#include "engine/search/search.hpp"
#include "engine/studies/topology/rivals.hpp"
#include "engine/studies/topology/settle.hpp"

namespace esr {

template <class Archive>
void serialize(Archive& archive, Chance& chance) {
    archive(chance.cell, chance.lead, chance.doubt);
}

template <class Archive>
void serialize(Archive& archive, Rival& rival) {
    archive(rival.topology.tips, rival.topology.across, rival.topology.length, rival.bonus, rival.chances);
}

namespace {

constexpr std::size_t kRivalsPerFold = 6;

std::shared_ptr<const Baseline> read_baseline(const Bytes& context) {
    Problem problem;
    Curvature curvature;
    from_bytes(context, problem, curvature);
    return std::make_shared<const Baseline>(std::move(problem), std::move(curvature));
}

TaskFunction prepare_scans(const Bytes& context) {
    return [baseline = read_baseline(context)](const Bytes& task) {
        std::uint64_t seed = 0;
        int index = 0;
        from_bytes(task, seed, index);
        return to_bytes(scan_rivals(*baseline, seed, index));
    };
}

TaskFunction prepare_contests(const Bytes& context) {
    return [baseline = read_baseline(context)](const Bytes& task) {
        Cell cell;
        std::vector<Rival> rivals;
        from_bytes(task, cell, rivals);
        return to_bytes(fold_row(settle_fold(*baseline, cell, rivals)));
    };
}

const JobKind kScans("scans of rival trees", prepare_scans);
const JobKind kContests("folds that may move the tree", prepare_contests);

/// In the order of the tasks, and each topology once.
std::vector<Rival> scan_all(Job& job, int tasks, std::uint64_t seed, const ScanCheckpoint& checkpoint) {
    std::map<int, Bytes> results;
    if (!checkpoint.resume.empty()) from_bytes(checkpoint.resume, results);
    std::vector<int> missing;
    for (int task = 0; task < tasks; ++task)
        if (!results.contains(task)) missing.push_back(task);
    job.run(
        missing.size(), [&](std::size_t k) { return to_bytes(seed, missing[k]); },
        [&](std::size_t k, Bytes result) {
            results[missing[k]] = std::move(result);
            if (checkpoint.save) checkpoint.save(to_bytes(results), static_cast<int>(results.size()), tasks);
        });
    std::vector<Rival> all;
    std::set<Key> seen;
    for (const auto& [task, result] : results) {
        std::vector<Rival> some;
        from_bytes(result, some);
        for (Rival& rival : some)
            if (seen.insert(topology_key(rival.topology)).second) all.push_back(std::move(rival));
    }
    return all;
}

std::vector<Contest> group_by_cell(const std::vector<Rival>& rivals) {
    std::map<Cell, std::multimap<double, int, std::greater<>>> leads;
    for (int index = 0; index < std::ssize(rivals); ++index)
        for (const Chance& chance : rivals[index].chances) leads[chance.cell].emplace(chance.lead, index);
    std::vector<Contest> contests;
    for (const auto& [cell, by_lead] : leads) {
        Contest& contest = contests.emplace_back(Contest{cell});
        for (const auto& [lead, rival] : by_lead)
            if (contest.rivals.size() < kRivalsPerFold) contest.rivals.push_back(rival);
    }
    return contests;
}

}  // namespace

Numbers fold_row(const TopologyFold& fold) {
    Numbers row{
        1.0 * fold.cell.sequence, 1.0 * fold.cell.column,    1.0 * fold.distance, fold.gain, fold.shift,
        1.0 * fold.steps,         fold.converged ? 1.0 : 0.0};
    std::ranges::copy(fold.probabilities, std::back_inserter(row));
    return row;
}

TopologyFold row_fold(const Numbers& row) {
    const auto whole = [&](int k) { return static_cast<int>(row.at(k)); };
    TopologyFold fold{{whole(0), whole(1)}, whole(2), row.at(3), row.at(4), whole(5), whole(6) != 0};
    for (int a = 0; a < kStates; ++a) fold.probabilities[a] = static_cast<float>(row.at(7 + a));
    return fold;
}

TopologyRefits::TopologyRefits(Executor& executor, const Problem& problem, const Fit& full,
                               std::uint64_t seed, const ScanCheckpoint& checkpoint)
    : executor_(executor) {
    if (problem.alignment.sequences() < kFewestToSearch) return;
    context_ = to_bytes(problem, measure_curvature(executor, problem, full));
    rivals_ = scan_all(*executor.open(kScans, context_), rival_task_count(problem), seed, checkpoint);
    contests_ = group_by_cell(rivals_);
}

void TopologyRefits::settle(std::span<const Contest> wanted,
                            const std::function<void(std::size_t, Numbers)>& sink) {
    if (wanted.empty()) return;
    const auto make_task = [&](std::size_t k) {
        std::vector<Rival> rivals;
        for (const int index : wanted[k].rivals) {
            std::erase_if(rivals.emplace_back(rivals_[index]).chances,
                          [&](const Chance& chance) { return chance.cell != wanted[k].cell; });
        }
        return to_bytes(wanted[k].cell, rivals);
    };
    executor_.open(kContests, context_)
        ->run(wanted.size(), make_task, [&](std::size_t k, const Bytes& result) {
            Numbers row;
            from_bytes(result, row);
            sink(k, std::move(row));
        });
}

}  // namespace esr
