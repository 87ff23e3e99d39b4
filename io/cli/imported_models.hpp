#pragma once

// Checks on a model's reading that need more than its own text: the alignment, or a store.

#include <vector>

#include "engine/fit/fit.hpp"
#include "io/formats/model_string.hpp"

namespace esr {

class StoreReader;

/// A report does not print all that its model may have held. So where it is of this alignment, this
/// computes its likelihood again, and throws `InputError` if that is far from the one reported.
void check_against_report(const ModelInput& input, const Alignment& alignment);

/// Gives each problem the first reading of its model (see `ModelOptions`), if the store was begun under
/// that. `store` is null before its creation.
void keep_stored_readings(const StoreReader* store, ModelOptions options, std::vector<Problem>& problems);

}  // namespace esr
