#pragma once

// The ancestors that a store keeps beside each fit, under the root and the names that it keeps for all.

#include <string>

#include "io/store/writer.hpp"
#include "workflows/inputs.hpp"
#include "workflows/node_options.hpp"

namespace esr::workflows {

/// The options over the choice that the store has, if there is a store. Throws `InputError` for a clade
/// without a name, and for what the input's tree cannot have.
RootChoice root_for_store(const Context& context, const StoreWriter* store, const Inputs& inputs,
                          const NodeOptions& options);

/// Where the choice is not the store's, this adds to a change what makes it so, and removes the ancestors.
void change_root(Restructuring& change, const Run& stored, const RootChoice& root);

/// Computes a fitted model's ancestors, if the store lacks them. It does nothing while their names wait for
/// the first model's fit.
void store_ancestors(const Context& context, StoreWriter& store, const std::string& label);

/// The same for every fitted model, without waiting.
void store_all_ancestors(const Context& context, StoreWriter& store);

}  // namespace esr::workflows
