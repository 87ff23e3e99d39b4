#include "engine/search/search.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/stop.hpp"
#include "engine/search/climb.hpp"
#include "engine/search/starts.hpp"

namespace esr {
namespace {

/// The share of a column's likelihood that may be left out: in the starts, in fusions, and at the end.
constexpr double kRough = 0.1;
constexpr double kFine = 0.02;
constexpr double kFinest = 1e-3;

constexpr int kMostRounds = 10;
/// The search ends with a round that gains less.
constexpr double kLeastRoundGain = 0.1;

/// On so few sequences the model's parameters move with the topology, so close rivals get fits of their own.
constexpr int kFewSequences = 10;
constexpr double kRivalLoss = 3;
constexpr double kLeastFitGain = 0.001;

/// Keeps the streams of bootstrap replicates apart from those of a search's tasks.
constexpr std::uint64_t kResamplingStreams = std::uint64_t{1} << 32;
constexpr std::uint64_t kReplicateStreams = std::uint64_t{2} << 32;

Fit fit_from(Executor& executor, const Alignment& alignment, const Tree& tree, const Model& model) {
    return fit(executor, {alignment, tree, model});
}

Numbers result_row(const SearchData& data, const Climber& climber) {
    const Tree tree = to_tree(climber.topology());
    return tree_row(exact_log_likelihood(data, tree), tree);
}

/// The first start is the given tree, which is then the distance tree. For the others it only picks the
/// rates.
Numbers climb_from_start(const Alignment& alignment, const Assignment& task) {
    const SearchData data = likely_data(alignment, task.model, task.trees[0], kRough);
    Random random = random_stream(task.seed, task.index);
    Climber climber(data, task.index == 0 ? to_topology(task.trees[0]) : parsimony_start(alignment, random));
    climber.climb();
    return result_row(data, climber);
}

/// Gives the first tree the best of the others.
Numbers fuse_trees(const Alignment& alignment, const Assignment& task) {
    const SearchData data = likely_data(alignment, task.model, task.trees[0], kFine);
    Climber climber(data, to_topology(task.trees[0]));
    climber.smooth(0.01);
    for (std::size_t donor = 1; donor < task.trees.size(); ++donor) climber.fuse(task.trees[donor]);
    return result_row(data, climber);
}

Numbers search_replicate(const Alignment& alignment, const Assignment& task) {
    const Alignment sample = resample_columns(alignment, task.seed, task.index);
    const Fit first = fit_from(inline_executor(), sample, to_tree(distance_start(sample)), task.model);
    const SearchData data = likely_data(sample, first.model, first.tree, kFine);
    // A random start, unlike the distance tree, settles ties differently in each replicate.
    Random random = random_stream(task.seed, kReplicateStreams + task.index);
    Climber climber(data, parsimony_start(sample, random));
    climber.climb();
    climber.fuse(first.tree);
    return result_row(data, climber);
}

const JobKind kStarts("starts of a tree search", prepare<climb_from_start>);
const JobKind kFusions("fusions of a tree search", prepare<fuse_trees>);
const JobKind kReplicates("bootstrap replicates", prepare<search_replicate>);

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
        for (const Climber::Neighbour& rival : climber.rivals(kRivalLoss))
            rivals.push_back(to_tree(rival.topology));
    }
    std::erase_if(rivals, [&](const Tree& rival) { return robinson_foulds(rival, best.tree) == 0; });
    return rivals;
}

Fit polish(Executor& executor, const Alignment& alignment, Fit best) {
    for (double before = -INFINITY; best.log_likelihood > before;) {
        before = best.log_likelihood;
        for (const Tree& rival : last_rivals(alignment, best)) {
            Fit fitted = fit_from(executor, alignment, rival, best.model);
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
    const auto run = [&](const JobKind& kind, std::size_t count, const Model& fitted,
                         std::vector<Tree> trees) {
        const std::vector<std::size_t> tasks = task_range(next, count);
        next += count;
        const Assignment assignment{0, settings.seed, fitted, std::move(trees)};
        run_missing(
            executor, kind, alignment, tasks, [&](std::size_t) { return Assignment(assignment); }, record);
        return best_first(record, tasks);
    };
    Fit best = fit_from(executor, alignment, to_tree(distance_start(alignment)), model);
    for (int round = 0; round < kMostRounds; ++round) {
        const std::size_t first = next;
        std::vector<Tree> trees = run(kStarts, settings.starts, best.model, {best.tree});
        const auto beats_best = [&](std::size_t task) { return record.rows[task][0] > best.log_likelihood; };
        const bool overtaken = std::ranges::any_of(task_range(first, settings.starts), beats_best);
        trees.insert(trees.begin() + (overtaken ? 1 : 0), best.tree);
        const Tree fused = run(kFusions, 1, best.model, trees)[0];

        const double before = best.log_likelihood;
        if (robinson_foulds(fused, best.tree) > 0) {
            Fit fitted = fit_from(executor, alignment, fused, best.model);
            if (fitted.log_likelihood > before) best = std::move(fitted);
        }
        if (round > 0 && best.log_likelihood < before + kLeastRoundGain) break;
    }
    const Fit result = polish(executor, alignment, best);
    record.put(last, tree_row(result.log_likelihood, result.tree));
    return result.tree;
}

Tree quick_tree(Executor& executor, const Alignment& alignment, const Model& model) {
    if (alignment.sequences() < kFewestToSearch) return star_tree(alignment.sequences());
    const Fit first = fit_from(executor, alignment, to_tree(distance_start(alignment)), model);
    return row_tree(climb_from_start(alignment, {0, 0, first.model, {first.tree}}));
}

Splits abayes_support(const Alignment& alignment, const Fit& fitted) {
    if (alignment.sequences() < kFewestToSearch) return {};
    std::vector<int> ends;
    const Topology topology = to_topology(fitted.tree);
    const Tree tree = to_tree(topology, &ends);
    const std::vector<Split> splits = node_splits(tree);
    const SearchData data = likely_data(alignment, fitted.model, tree, kFinest);
    Climber climber(data, topology);
    climber.smooth(0.01);
    Splits support;
    for (int node = 0; node < tree.root(); ++node) {
        if (tree.is_tip(node)) continue;
        throw_if_stopped();
        double odds = 0;
        for (const bool second : {false, true})
            odds += std::exp(climber.neighbour(ends[node], second).log_likelihood - climber.log_likelihood());
        support[splits[node]] = 1 / (1 + odds);
    }
    return support;
}

Alignment resample_columns(const Alignment& alignment, std::uint64_t seed, std::uint64_t replicate) {
    Random random = random_stream(seed, kResamplingStreams + replicate);
    Alignment sample = alignment;
    for (int j = 0; j < alignment.columns(); ++j) {
        const int drawn = draw_index(random, alignment.columns());
        for (int row = 0; row < alignment.sequences(); ++row)
            sample.rows[row][j] = alignment.rows[row][drawn];
    }
    return sample;
}

std::vector<Tree> bootstrap_trees(Executor& executor, const Alignment& alignment, const Model& model,
                                  std::uint64_t seed, TaskRecord& record) {
    run_missing(
        executor, kReplicates, alignment, task_range(0, record.rows.size()),
        [&](std::size_t) {
            return Assignment{0, seed, model};
        },
        record);
    std::vector<Tree> trees(record.rows.size());
    std::ranges::transform(record.rows, trees.begin(), row_tree);
    return trees;
}

}  // namespace esr
