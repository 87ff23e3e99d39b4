#pragma once

// Checks on a model's reading that need more than its own text: the alignment, or a store.

#include <optional>
#include <string>
#include <vector>

#include "engine/fit/fit.hpp"
#include "io/formats/model_string.hpp"

namespace esr {

class StoreReader;

/// A report does not print all that its model may have held. So where it is of this alignment, this
/// computes its likelihood again, and throws `InputError` if that is far from the one reported.
void check_against_report(const ModelInput& input, const Alignment& alignment);

/// Whether the store was begun when models had their first reading (see `ModelOptions`).
bool has_first_readings(const StoreReader& store);

/// The first reading of a model that was read with `options`, if that differs.
std::optional<Model> first_reading(const Model& model, ModelOptions options);

/// Replaces `model`, with a note that names the store which was begun under `first`.
void take_first_reading(const std::string& store, Model first, Model& model);

/// Gives each problem the first reading of its model, if this store of esr cv or tree holds it so. `store`
/// is null before its creation.
void keep_stored_readings(const StoreReader* store, const ModelOptions& options,
                          std::vector<Problem>& problems);

}  // namespace esr
