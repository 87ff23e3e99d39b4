#pragma once

// What a cross-validation store holds beside each fit: its ancestors, its gap model and its pruning series.

#include <optional>
#include <string>
#include <vector>

#include "engine/reconstruct/ancestors.hpp"
#include "engine/studies/pruning.hpp"
#include "io/store/writer.hpp"

namespace esr {

/// Adds the room for the three records of one model.
void reserve_ancestors(Datasets& datasets, const std::string& label, const Alignment& alignment,
                       const Tree& tree);

/// Computes and writes them, unless all are whole.
void complete_ancestors(Executor& executor, StoreWriter& writer, const std::string& label,
                        const Alignment& alignment, const Fit& fitted);

struct StoredAncestors {
    Tree tree;                                     ///< Every node has a name.
    std::vector<double> expected_log_probability;  ///< By node, tips included.
    std::vector<int> nodes;                        ///< The tree's node for each ancestor.
    std::vector<Distribution> residues;            ///< [ancestor][column].
    std::vector<float> presence;                   ///< [ancestor][column].

    [[nodiscard]] NodeView view(std::size_t ancestor) const {
        const std::size_t columns = presence.size() / nodes.size();
        return {std::span(residues).subspan(ancestor * columns, columns),
                std::span(presence).subspan(ancestor * columns, columns)};
    }
};

/// Each gives nothing where its record is not whole.
std::optional<StoredAncestors> read_ancestors(const StoreReader& store, const std::string& label);
std::optional<GapValidation> read_gap_validation(const StoreReader& store, const std::string& label);
std::vector<PruningStep> read_pruning(const StoreReader& store, const std::string& label);

}  // namespace esr
