#include "engine/search/topology_folds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "engine/search/climb.hpp"
#include "engine/search/search.hpp"

namespace esr {
namespace {

constexpr double kNegligible = 1e-3;
/// One residue rarely moves two topologies further apart than this.
constexpr double kRivalLoss = 8;
constexpr std::size_t kRivalsPerSequence = 4;
constexpr std::size_t kRivalsPerTask = 16;
constexpr std::size_t kRivalsPerFold = 4;
/// A rival may gain more from its refit than the best tree does, and more so the more the residue tells
/// them apart. So its advantage counts this many times, and more where few columns let a refit go far.
constexpr double refit_allowance(int columns) { return 1.25 + 50.0 / columns; }
/// At length 0 a rival is the same tree, whatever is hidden. A length of this many changes over the whole
/// alignment shows whether its own branch would grow.
constexpr double kProbeChanges = 0.1;
/// Lengths that are optimised one at a time stop short along a ridge, so a rival this close gets a full fit.
constexpr double kCloseCall = 0.05;

double log_probability(const Distribution& distribution, int state) {
    return std::log(static_cast<double>(std::max(distribution[state], std::numeric_limits<float>::min())));
}

/// ln p of each residue given the rest of its column, and 0 for other cells: [sequence][column].
Numbers residue_scores(const Alignment& alignment, const Tree& tree, const Model& model) {
    const std::vector<Reconstruction> nodes =
        marginal_reconstructions(inline_executor(), alignment, tree, model);
    Numbers scores;
    for (const int tip : tips_by_sequence(tree)) {
        for (int j = 0; j < alignment.columns(); ++j) {
            const int state = alignment.state(tree.sequence[tip], j);
            scores.push_back(state == kNone ? 0 : log_probability(nodes[tip][j], state));
        }
    }
    return scores;
}

/// The first tree is the best. Gives the number of finds, then each one's cell, rival and lead.
Numbers scan_rivals(const Alignment& alignment, const Assignment& task) {
    const SearchData data = exact_data(alignment, task.model);
    const double best = exact_log_likelihood(data, task.trees[0]);
    const Numbers own = residue_scores(alignment, task.trees[0], task.model);
    Numbers finds{0};
    for (std::size_t rival = 1; rival < task.trees.size(); ++rival) {
        const double behind = std::max(best - exact_log_likelihood(data, task.trees[rival]), 0.0);
        const Numbers theirs = residue_scores(alignment, task.trees[rival], task.model);
        for (std::size_t cell = 0; cell < own.size(); ++cell) {
            const double lead = refit_allowance(alignment.columns()) * (own[cell] - theirs[cell]) - behind;
            if (lead <= kLeastTopologyGain) continue;
            finds.insert(finds.end(), {1.0 * cell, 1.0 * (task.index * kRivalsPerTask + rival - 1), lead});
            ++finds[0];
        }
    }
    return finds;
}

Distribution predict(Alignment training, const Fit& fitted, Cell cell) {
    for (std::string& row : training.rows) row = row.substr(cell.column, 1);
    const int tip = tips_by_sequence(fitted.tree)[cell.sequence];
    return marginal_reconstructions(inline_executor(), training, fitted.tree, fitted.model)[tip][0];
}

Numbers fold_row(const TopologyFold& fold) {
    Numbers row{
        1.0 * fold.cell.sequence, 1.0 * fold.cell.column,    1.0 * fold.distance, fold.gain, fold.shift,
        1.0 * fold.steps,         fold.converged ? 1.0 : 0.0};
    std::ranges::copy(fold.probabilities, std::back_inserter(row));
    return row;
}

Numbers settle_fold(const Alignment& alignment, const Assignment& task) {
    const Cell cell = task.hidden;
    Alignment training = alignment;
    training.rows[cell.sequence][cell.column] = '-';
    const Tree& own = task.trees[0];
    const SearchData data = likely_data(training, task.model, own, kNegligible);
    // Each tree keeps its own lengths here, since another's can lead to a lesser optimum.
    std::vector<Climber::Neighbour> trees;
    for (const Tree& tree : task.trees) {
        Climber climber(data, to_topology(tree));
        climber.smooth(kLeastTopologyGain / 10);
        trees.push_back({climber.topology(), climber.log_likelihood()});
    }
    const auto leader =
        std::ranges::max_element(trees.begin() + 1, trees.end(), {}, &Climber::Neighbour::log_likelihood);
    if (leader->log_likelihood < trees[0].log_likelihood - kCloseCall) return fold_row({cell});
    Climber climber(data, leader->topology);
    if (leader->log_likelihood > trees[0].log_likelihood) climber.climb();
    const Tree found = to_tree(climber.topology());
    const int distance = robinson_foulds(own, found);
    if (distance == 0) return fold_row({cell});

    const Fit kept = fit(inline_executor(), {training, own, task.model});
    const Fit moved = fit(inline_executor(), {training, found, task.model});
    const double gain = moved.log_likelihood - kept.log_likelihood;
    if (gain < kLeastTopologyGain) return fold_row({cell});
    const Distribution prediction = predict(training, moved, cell);
    const int state = alignment.state(cell.sequence, cell.column);
    const double shift =
        log_probability(prediction, state) - log_probability(predict(training, kept, cell), state);
    return fold_row(
        {cell, distance, gain, shift, moved.convergence.iterations, moved.convergence.converged, prediction});
}

const JobKind kScans("scans of rival trees", prepare<scan_rivals>);
const JobKind kFolds("folds that may move the tree", prepare<settle_fold>);

/// Distinct, and the best first.
std::vector<Tree> rival_trees(const Alignment& alignment, const Fit& full) {
    const SearchData data = likely_data(alignment, full.model, full.tree, kNegligible);
    Climber climber(data, to_topology(full.tree));
    std::vector<Climber::Neighbour> rivals = climber.rivals(kRivalLoss);
    std::ranges::stable_sort(rivals, std::greater{}, &Climber::Neighbour::log_likelihood);
    const Splits own = split_lengths(full.tree);
    std::set<std::vector<int>> seen;
    std::vector<Tree> trees;
    for (const Climber::Neighbour& rival : rivals) {
        // With its inner nodes marked, the order of the sequences is the whole of a binary topology.
        if (!seen.insert(to_tree(rival.topology).sequence).second) continue;
        // A move shifts lengths beyond its own five, and a rival that is not fitted looks further behind.
        Climber fitted(data, rival.topology);
        fitted.smooth(kLeastTopologyGain / 10);
        Tree tree = to_tree(fitted.topology());
        const std::vector<Split> splits = node_splits(tree);
        for (int node = 0; node < tree.root(); ++node) {
            if (!own.contains(splits[node]))
                tree.length[node] = std::max(tree.length[node], kProbeChanges / alignment.columns());
        }
        trees.push_back(std::move(tree));
        if (trees.size() == kRivalsPerSequence * alignment.sequences()) break;
    }
    return trees;
}

}  // namespace

Contests find_contests(Executor& executor, const Alignment& alignment, const Fit& full) {
    if (alignment.sequences() < kFewestToSearch) return {};
    Contests contests{rival_trees(alignment, full)};
    const std::vector<Tree>& rivals = contests.rivals;
    TaskRecord scans{std::vector<Numbers>((rivals.size() + kRivalsPerTask - 1) / kRivalsPerTask)};
    const auto assign = [&](std::size_t task) {
        Assignment assignment{0, 0, full.model, {full.tree}};
        for (std::size_t k = task * kRivalsPerTask; k < std::min(rivals.size(), (task + 1) * kRivalsPerTask);
             ++k)
            assignment.trees.push_back(rivals[k]);
        return assignment;
    };
    run_missing(executor, kScans, alignment, task_range(0, scans.rows.size()), assign, scans);

    std::map<std::size_t, std::multimap<double, int, std::greater<>>> leads;
    for (const Numbers& finds : scans.rows) {
        for (std::size_t k = 1; k < finds.size(); k += 3)
            leads[static_cast<std::size_t>(finds[k])].emplace(finds[k + 2], static_cast<int>(finds[k + 1]));
    }
    const std::size_t columns = alignment.columns();
    for (const auto& [cell, by_lead] : leads) {
        Contests::Fold fold{{static_cast<int>(cell / columns), static_cast<int>(cell % columns)}};
        for (const auto& [lead, rival] : by_lead)
            if (fold.rivals.size() < kRivalsPerFold) fold.rivals.push_back(rival);
        contests.folds.push_back(std::move(fold));
    }
    return contests;
}

TopologyFold row_fold(const Numbers& row) {
    const auto whole = [&](int k) { return static_cast<int>(row.at(k)); };
    TopologyFold fold{{whole(0), whole(1)}, whole(2), row.at(3), row.at(4), whole(5), whole(6) != 0};
    for (int a = 0; a < kStates; ++a) fold.probabilities[a] = static_cast<float>(row.at(7 + a));
    return fold;
}

void settle_contests(Executor& executor, const Alignment& alignment, const Fit& full,
                     const Contests& contests, std::span<const std::size_t> folds, TaskRecord& record) {
    Model warm = full.model;
    warm.start_from_counts = false;
    const auto assign = [&](std::size_t index) {
        const Contests::Fold& fold = contests.folds[index];
        Assignment assignment{.model = warm, .trees = {full.tree}, .hidden = fold.cell};
        for (const int rival : fold.rivals) assignment.trees.push_back(contests.rivals[rival]);
        return assignment;
    };
    run_missing(executor, kFolds, alignment, folds, assign, record);
}

}  // namespace esr
