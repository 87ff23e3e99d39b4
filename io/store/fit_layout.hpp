#pragma once

// Trees, models and fits as open datasets, which read back to the same bits.

#include <string>

#include "engine/fit/fit.hpp"
#include "io/store/reader.hpp"

namespace esr::inline store {

/// GROUP/tree, in Newick, and the arrays under GROUP/nodes. The size does not depend on the lengths.
Datasets tree_datasets(const std::string& group, const Tree& tree);
Tree read_tree(const StoreReader& store, const std::string& group);

/// Everything but the name. Without parts, the one model lies in the group itself.
Datasets partition_datasets(const std::string& group, const Partition& partition);
Partition read_partition(const StoreReader& store, const std::string& group, const std::string& name);

Datasets fit_datasets(const std::string& group, const Fit& fitted, int columns);
/// Datasets of the size that the problem's fit will have, with NaN for what is not yet known.
Datasets fit_placeholders(const std::string& group, const Problem& problem);
Fit read_fit(const StoreReader& store, const std::string& group, const std::string& name = "");

}  // namespace esr::inline store
