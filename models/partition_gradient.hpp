#pragma once

// The chain rule from a mixture to the values of the partition that it was expanded from.

#include "models/coordinates.hpp"

namespace esr::inline models {

/// How many of its classes, from the first, have eigensystems that move.
int free_systems(const Model& model);

/// With room for so many components, and for the systems that move.
MixtureGradient zero_gradient(const Partition& partition, std::size_t components);

/// By model. `all` are the partition's components, of which the mixture may hold a subset.
std::vector<ModelGradient> model_gradients(const Partition& partition, const Mixture& mixture,
                                           std::span<const Component> all, const MixtureGradient& sums);

}  // namespace esr::inline models
