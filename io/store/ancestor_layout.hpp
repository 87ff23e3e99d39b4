#pragma once

// What a cross-validation store holds beside each fit: its ancestors, its gap model and its pruning series.

#include <optional>
#include <string>
#include <vector>

#include "engine/analysis/pruning.hpp"
#include "engine/analysis/ranking.hpp"
#include "engine/reconstruct/ancestors.hpp"
#include "io/store/writer.hpp"

namespace esr::inline store {

/// Adds the room for the three records of one model. The tree has its root and its names.
void reserve_ancestors(Datasets& datasets, const std::string& label, const Alignment& alignment,
                       const Tree& tree);

/// Adds to a change what removes those that depend on the root.
void remove_ancestors(Restructuring& change, const std::string& label);

/// Whether all three are whole.
bool has_ancestors(const StoreReader& store, const std::string& label);

/// `expected_lnp` is by node.
void write_ancestors(StoreWriter& store, const std::string& label, const Ancestors& ancestors,
                     const std::vector<double>& expected_lnp);
void write_pruning(StoreWriter& store, const std::string& label, const std::vector<PruningStep>& steps);

/// Each gives nothing where its record is not whole.

std::optional<GapValidation> read_gap_validation(const StoreReader& store, const std::string& label);
std::vector<PruningStep> read_pruning(const StoreReader& store, const std::string& label);
AncestralResidues read_ancestral_residues(const StoreReader& store, const std::string& label);

}  // namespace esr::inline store
