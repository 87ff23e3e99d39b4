#pragma once

// The root and the clades' names that a store keeps for all its models.

#include "engine/core/rooting.hpp"
#include "io/store/writer.hpp"

namespace esr::inline store {

/// The default where the store has none.
RootChoice read_root_choice(const StoreReader& store);

/// Adds to a change what puts this choice in the place of the store's.
void replace_root_choice(Restructuring& change, const RootChoice& choice, int sequences);

}  // namespace esr::inline store
