#pragma once

// The results of the tasks of esr long-branch as rows of a store.

#include "engine/studies/long_branch.hpp"
#include "io/store/task_records.hpp"

namespace esr::inline store {

inline RowFormat<ReplicateScores> long_branch_format(std::size_t methods) {
    return {
        "For each replicate and, within it, each cell. For each method: the Robinson-Foulds distance; the "
        "lower and "
        "upper bounds on the SPR distance; 1 if the long branches are in place; 1 if two are falsely joined; "
        "the mean "
        "support of the true inner branches; the highest of a false one; the runs' ASDSF",
        [methods](RowCursor& row, ReplicateScores& scores) {
            scores.resize(methods);
            for (TreeScore& s : scores)
                row(s.robinson_foulds, s.spr.lower, s.spr.upper, s.in_place, s.attracted, s.true_support,
                    s.false_support, s.asdsf);
        }};
}

}  // namespace esr::inline store
