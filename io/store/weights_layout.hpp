#pragma once

// What a cross-validation store keeps of a posterior beside its cells. docs/store.md gives the layout.

#include "engine/analysis/run.hpp"
#include "engine/cv/posterior.hpp"
#include "io/store/task_records.hpp"

namespace esr::inline store {

/// More members for the record of the model's inputs.
Datasets sampled_model_datasets(const std::string& label, const SampledModel& sampled);
/// Nothing for a model that is fitted.
std::optional<SampledModel> read_sampled_model(const StoreReader& store, const std::string& label);

/// A row is one task of a `CellGrid`, padded to the cells of the largest.
RowFormat<std::vector<WeightedCell>> weights_format(int cells);
inline std::string weights_study(const std::string& label) { return "weights/" + label; }

std::string weights_group(const std::string& label);
/// The members of that record. The cells are [sequence][column]; none only reserve the room.
Datasets weights_datasets(const std::string& label, const Alignment& alignment,
                          const std::vector<WeightedCell>& cells);
/// Each cell's ln p(true residue) by its weights alone. Empty while the store lacks them.
std::vector<double> read_weighted_lnp(const StoreReader& store, const std::string& label);

}  // namespace esr::inline store
