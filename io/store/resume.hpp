#pragma once

// How a command relates to the store that it names.

#include <string>
#include <vector>

#include "io/store/run.hpp"

namespace esr {

/// Throws `InputError`, naming what differs, unless the alignment, the tree and the settings are the same.
/// Only content counts, never the names of files.
void require_same_inputs(const std::string& store, const StoredRun& stored, const StoredRun& asked);

/// The label that the model has among `known`, or a new one. Throws `InputError` where the same model
/// string now means other numbers.
std::string label_for(const std::string& store, const std::vector<StoredModel>& known, const Model& model);

}  // namespace esr
