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

/// Where a search keeps its tasks.
struct SearchRecords {
    /// A table of whole trees, without a name.
    OpenRecord<ScoredTree> rounds = unsaved_record<ScoredTree>;
    /// For a large family, a table for each sweep, named by its number. A result is the tree of a piece, of
    /// up to `kPieceTips` tips, and its gain.
    OpenRecord<ScoredTree> sweeps = unsaved_record<ScoredTree>;
};

/// The most tips of a piece of a large tree. It is part of the store's format.
inline constexpr int kPieceTips = 128;

/// Whether the family is so large that its tree is searched a piece at a time.
bool is_searched_in_pieces(const Alignment& alignment);

/// The best tree found, unrooted, with fitted lengths and no labels. It depends on neither the executor nor
/// what the records held at first.
ScoredTree search_tree(Executor& executor, const Alignment& alignment, const Partition& partition,
                       const SearchSettings& settings, const SearchRecords& records = {},
                       const KeptStart& start = {});

/// One climb from the starting tree: enough to compare models on.
Tree quick_tree(Executor& executor, const Alignment& alignment, const Partition& partition,
                const SearchRecords& records = {}, const KeptStart& start = {});

/// At most what a thread takes for either.
double search_bytes(const Alignment& alignment, const Partition& partition);

}  // namespace esr::inline search
