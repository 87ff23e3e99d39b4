#pragma once

#include "engine/fit/fit.hpp"
#include "engine/search/splits.hpp"
#include "engine/tasks/record.hpp"

namespace esr::inline search {

/// With fewer sequences there is one unrooted topology.
inline constexpr int kFewestToSearch = 4;

struct SearchSettings {
    std::uint64_t seed = 1;
    int starts = 6;
};

/// The result of a task that looks for a tree. The tree is binary, unrooted and without labels.
struct ScoredTree {
    double log_likelihood = 0;
    Tree tree;
};

/// Gives `starting_tree` of the alignment, for a caller that keeps it. Empty has it computed.
using KeptStart = std::function<Tree()>;

/// The tasks that a search may need. It stops when it no longer gains, and leaves the rest.
std::size_t search_tasks(const SearchSettings& settings);

/// The best tree found, unrooted, with fitted lengths and no labels. It depends on neither the executor nor
/// what the record held at first.
Tree search_tree(Executor& executor, const Alignment& alignment, const Partition& partition,
                 const SearchSettings& settings, TaskRecord<ScoredTree>& record, const KeptStart& start = {});

/// One climb from the starting tree: enough to compare models on.
Tree quick_tree(Executor& executor, const Alignment& alignment, const Partition& partition,
                const KeptStart& start = {});

}  // namespace esr::inline search
