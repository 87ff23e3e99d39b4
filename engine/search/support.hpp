#pragma once

#include "engine/search/search.hpp"

namespace esr::inline search {

/// Each column is drawn, with replacement, from its own block.
std::vector<int> drawn_columns(int columns, const Partition& partition, std::uint64_t seed,
                               std::uint64_t replicate);
Alignment resample_columns(const Alignment& alignment, const Partition& partition, std::uint64_t seed,
                           std::uint64_t replicate);

/// One tree for each task of the record, from a fit and a search of its own on resampled columns.
std::vector<Tree> bootstrap_trees(Executor& executor, const Alignment& alignment, const Partition& partition,
                                  std::uint64_t seed, TaskRecord<ScoredTree>& record);

/// With the alignment's names on the tips, and nothing on the other nodes.
Tree with_names(Tree tree, const Alignment& alignment);

/// Adds to each inner branch's label, after a slash if it has one: a probability, or a percentage.
/// `support` is by node.
void add_support(Tree& tree, std::span<const double> support, bool percent);

enum class BootstrapKind : std::uint8_t { standard, fast };

struct Bootstrap {
    std::vector<Tree> trees;   ///< With names.
    Tree consensus;            ///< The majority's, with supports.
    double mean_distance = 0;  ///< Robinson-Foulds, from the best tree.
    int consensus_distance = 0;
    BootstrapKind kind = BootstrapKind::standard;
};

/// Also adds the supports to the best tree.
Bootstrap summarise_bootstrap(const Alignment& alignment, const std::vector<Tree>& trees, Tree& best);

}  // namespace esr::inline search
