#pragma once

// The search for a large tree. Each sweep cuts the tree into pieces, improves them all at once, and joins
// them again. No task holds the whole tree's messages, and a sweep has as many tasks as pieces, times starts.

#include "engine/search/search.hpp"

namespace esr::inline search {

/// Improves the problem's tree. Its partition must be `searchable`. With no `starts` in the settings, the
/// sweeps only climb. Each opens a table of trees of up to `kPieceTips` tips, named by its number.
ScoredTree search_in_pieces(Executor& executor, const Problem& problem, const SearchSettings& settings,
                            const OpenRecord<ScoredTree>& open);

}  // namespace esr::inline search
