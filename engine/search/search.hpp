#pragma once

#include "engine/search/splits.hpp"
#include "engine/search/tasks.hpp"

namespace esr {

/// With fewer sequences there is one unrooted topology.
inline constexpr int kFewestToSearch = 4;

struct SearchSettings {
    std::uint64_t seed = 1;
    int starts = 6;
};

/// The rows that a search may need, each a `tree_row`. It stops when it no longer gains, and leaves the rest.
std::size_t search_rows(const SearchSettings& settings);

/// The best tree found, unrooted, with fitted lengths and no labels. It depends on neither the executor nor
/// what the record held at first.
Tree search_tree(Executor& executor, const Alignment& alignment, const Model& model,
                 const SearchSettings& settings, TaskRecord& record);

/// One climb from the distance tree: enough to compare models on.
Tree quick_tree(Executor& executor, const Alignment& alignment, const Model& model);

}  // namespace esr
