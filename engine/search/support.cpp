#include "engine/search/support.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/stop.hpp"
#include "engine/search/explore.hpp"
#include "engine/search/search.hpp"
#include "engine/search/starts.hpp"

namespace esr {
namespace {

constexpr int kStartsPerReplicate = 3;

/// Keeps the streams of bootstrap replicates apart from those of a search's tasks.
constexpr std::uint64_t kResamplingStreams = std::uint64_t{1} << 32;
constexpr std::uint64_t kReplicateStreams = std::uint64_t{2} << 32;

Numbers search_replicate(const Alignment& alignment, const Assignment& task) {
    const Alignment sample = resample_columns(alignment, task.seed, task.index);
    const Fit first = fit_roughly(inline_executor(), {sample, to_tree(distance_start(sample)), task.model});
    const SearchData data = likely_data(sample, first.model, first.tree, kRough);
    // Random starts, unlike the distance tree, settle ties differently in each replicate.
    Random random = random_stream(task.seed, kReplicateStreams + task.index);
    std::vector<Tree> trees(kStartsPerReplicate);
    for (Tree& tree : trees) tree = climbed(data, parsimony_start(sample, random));
    return scored_row(data, fused(data, trees[0], trees));
}

const JobKind kReplicates("bootstrap replicates", prepare<search_replicate>);

}  // namespace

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
