#pragma once

#include <vector>

#include "engine/core/tree.hpp"

namespace esr::inline reconstruct {

/// Neighbouring columns that an ancestor has or lacks together. Columns that it surely lacks may lie between.
struct IndelEvent {
    std::vector<int> columns;
    float probability = 0;  ///< That it has them.
    int outer = kNone;  ///< An earlier event of the node's, which lies around this one and is needed for it.
};

/// By ancestor, the events of which it is not sure, in the order of their first columns. `probability` is by
/// node and column. The columns of each event get its probability there.
std::vector<std::vector<IndelEvent>> group_indels(const Tree& tree,
                                                  std::vector<std::vector<float>>& probability);

}  // namespace esr::inline reconstruct
