#include "io/cli/topology_refits.hpp"

#include <fmt/core.h>

#include <set>

#include "engine/core/stop.hpp"
#include "io/cli/command.hpp"
#include "io/cli/progress.hpp"
#include "io/store/checkpoint.hpp"
#include "io/store/task_rows.hpp"
#include "io/store/topology_layout.hpp"

namespace esr {
namespace {

TopologyRefits scan(Executor& executor, StoreWriter& store, const std::string& label, const Problem& problem,
                    const Fit& full, std::uint64_t seed) {
    Checkpoint checkpoint(store, "rivals of " + label);
    if (!checkpoint.state().empty())
        note("the scan of the rivals of " + label + " goes on from its checkpoint");
    Progress progress("scanning the rivals of " + label);
    const auto save = [&](const Bytes& state, int done, int tasks) {
        checkpoint.offer(state);
        progress.status(fmt::format("{} of {} tasks done", done, tasks));
    };
    try {
        TopologyRefits refits(executor, problem, full, seed, {checkpoint.state(), save});
        checkpoint.save();
        return refits;
    } catch (const Stopped&) {
        checkpoint.save();
        throw;
    }
}

/// A row for each contested fold, by cell, and empty until it is settled. Another processor's rounding can
/// move a fold in or out of the list, so the rows that the store has are matched by their cells.
std::map<Cell, Numbers> fold_rows(const StoreReader& store, const std::string& label,
                                  const std::vector<Contest>& contests) {
    std::map<Cell, Numbers> rows;
    for (const Contest& contest : contests) rows[contest.cell];
    for (const TopologyFold& fold : read_topology_folds(store, label)) rows[fold.cell] = fold_row(fold);
    return rows;
}

TaskRows open_rows(StoreWriter& store, const std::string& label, const std::map<Cell, Numbers>& by_cell) {
    std::uint32_t fingerprint = 0;
    std::vector<Numbers> rows;
    for (const auto& [cell, row] : by_cell) {
        fingerprint = checksum(&cell, sizeof cell, fingerprint);
        rows.push_back(row);
    }
    const TaskLayout layout{
        topology_study(label), fmt::format("folds {:08x}", fingerprint), rows.size(), kTopologyRowWidth,
        "Sequence and column, from 0; the tree's Robinson-Foulds move; the gain in training "
        "lnL; the change in ln p(true residue); steps; converged; the 20 probabilities"};
    rearrange_task_rows(store, layout, rows);
    return {&store, layout, command_line()};
}

}  // namespace

MovedFolds move_topologies(Executor& executor, StoreWriter& store, const std::string& label,
                           const Problem& problem, const Fit& full, std::uint64_t seed,
                           const std::vector<Cell>& cells) {
    TopologyRefits refits = scan(executor, store, label, problem, full, seed);
    const std::map<Cell, Numbers> by_cell = fold_rows(*store.reader(), label, refits.contests());
    TaskRows rows = open_rows(store, label, by_cell);

    const std::set<Cell> wanted(cells.begin(), cells.end());
    std::vector<Contest> missing;
    for (const Contest& contest : refits.contests())
        if (wanted.contains(contest.cell) && by_cell.at(contest.cell).empty()) missing.push_back(contest);
    note(fmt::format("{}: {} rival trees contest {} folds, with {} to settle now", label, refits.rivals(),
                     by_cell.size(), missing.size()));
    Progress progress("moving the tree of " + label, missing.size(), 0, "folds");
    rows.saving([&] {
        refits.settle(missing, [&](std::size_t k, Numbers row) {
            rows.put(std::distance(by_cell.begin(), by_cell.find(missing[k].cell)), std::move(row));
            progress.advance();
        });
    });
    MovedFolds moved;
    for (const TopologyFold& fold : read_topology_folds(*store.reader(), label))
        if (fold.distance > 0) moved[fold.cell] = fold;
    return moved;
}

std::vector<Prediction> with_moves(std::vector<Prediction> predictions, const MovedFolds& moved) {
    for (Prediction& prediction : predictions) {
        const auto found = moved.find(prediction.cell);
        if (found == moved.end()) continue;
        const TopologyFold& fold = found->second;
        prediction = {fold.cell, fold.probabilities, fold.steps,
                      0,         fold.converged,     prediction.uninformed_tip};
    }
    return predictions;
}

}  // namespace esr
