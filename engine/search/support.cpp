#include "engine/search/support.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "engine/search/explore.hpp"
#include "engine/search/starts.hpp"
#include "engine/search/sweeps.hpp"
#include "engine/search/tuning.hpp"
#include "engine/search/unlinked.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

/// Keeps the streams of bootstrap replicates apart from those of a search's tasks.
constexpr std::uint64_t kResamplingStreams = std::uint64_t{1} << 32;
constexpr std::uint64_t kReplicateStreams = std::uint64_t{2} << 32;

/// The partition must be `searchable`. Random starts, unlike the distance tree, settle ties differently in
/// each replicate.
ScoredTree replicate_tree(const Alignment& sample, const Partition& partition, Random& random) {
    if (is_searched_in_pieces(sample)) {
        const Problem start{sample, to_tree(parsimony_start(sample, random)), partition};
        return search_in_pieces(inline_executor(), start, {random(), 0}, unsaved_record<ScoredTree>);
    }
    const Fit first = fit_roughly(inline_executor(), {sample, to_tree(starting_tree(sample)), partition});
    const SitePatterns data = likely_patterns(sample, first.partition, first.tree, kRough);
    std::vector<Tree> trees(kStartsPerReplicate);
    for (Tree& tree : trees) tree = climbed(data, parsimony_start(sample, random));
    const Tree best = fused(data, trees[0], trees);
    return {exact_log_likelihood(data, best), best};
}

ScoredTree search_replicate(const std::size_t& replicate, const Alignment& alignment,
                            const Partition& partition, const std::uint64_t& seed) {
    const Alignment sample = resample_columns(alignment, partition, seed, replicate);
    Random random = random_stream(seed, kReplicateStreams + replicate);
    ScoredTree best = replicate_tree(sample, searchable(partition, sample), random);
    if (!partition.is_unlinked()) return best;
    const Fit unlinked = climb_unlinked({sample, best.tree, partition});
    return {unlinked.log_likelihood, unlinked.tree};
}

const TaskKind kReplicates("bootstrap replicates", search_replicate);

}  // namespace

std::vector<int> drawn_columns(int columns, const Partition& partition, std::uint64_t seed,
                               std::uint64_t replicate) {
    Random random = random_stream(seed, kResamplingStreams + replicate);
    std::map<int, std::vector<int>> blocks;
    for (int j = 0; j < columns; ++j) blocks[partition.block_of(j)].push_back(j);
    return vector_of(counting(columns), [&](int j) {
        const std::vector<int>& block = blocks[partition.block_of(j)];
        return block[draw_index(random, static_cast<int>(block.size()))];
    });
}

Alignment resample_columns(const Alignment& alignment, const Partition& partition, std::uint64_t seed,
                           std::uint64_t replicate) {
    const std::vector<int> drawn = drawn_columns(alignment.columns(), partition, seed, replicate);
    Alignment sample = alignment;
    for (int row = 0; row < alignment.sequences(); ++row)
        for (int j = 0; j < alignment.columns(); ++j) sample.rows[row][j] = alignment.rows[row][drawn[j]];
    return sample;
}

std::vector<Tree> bootstrap_trees(Executor& executor, const Alignment& alignment, const Partition& partition,
                                  std::uint64_t seed, TaskRecord<ScoredTree>& record) {
    const std::vector<std::size_t> tasks = task_range(0, record.results.size());
    kReplicates.open(executor, alignment, partition, seed).run_missing(record, tasks, std::identity());
    return vector_of(tasks, [&](std::size_t task) { return record[task].tree; });
}

Tree with_names(Tree tree, const Alignment& alignment) {
    for (int node = 0; node < tree.size(); ++node)
        tree.label[node] = tree.is_tip(node) ? alignment.names[tree.sequence[node]] : "";
    tree.support.clear();
    return tree;
}

void add_support(Tree& tree, std::span<const double> support, bool percent) {
    for (int node = 0; node < tree.size(); ++node) {
        if (std::isnan(support[node])) continue;
        std::string& label = tree.label[node];
        if (!label.empty()) label += '/';
        // The decimal keeps percentages that all differ from being read as names.
        label += percent ? fmt::format("{:.1f}", 100 * support[node]) : fmt::format("{:.3f}", support[node]);
    }
}

Bootstrap summarise_bootstrap(const Alignment& alignment, const std::vector<Tree>& trees, Tree& best) {
    Bootstrap result{{}, with_names(majority_consensus(trees), alignment)};
    add_support(best, split_shares(best, trees), true);
    add_support(result.consensus, split_shares(result.consensus, trees), true);
    for (const Tree& tree : trees) {
        result.trees.push_back(with_names(tree, alignment));
        result.mean_distance += robinson_foulds(best, tree) / static_cast<double>(trees.size());
    }
    result.consensus_distance = robinson_foulds(best, result.consensus);
    return result;
}

}  // namespace esr::inline search
