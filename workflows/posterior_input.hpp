#pragma once

#include "io/store/posterior.hpp"
#include "workflows/context.hpp"

namespace esr::workflows {

/// As `read_posterior`. Throws `InputError` unless the samples are of this alignment, and warns if their runs
/// never agreed.
StoredPosterior read_posterior_of(const Context& context, const std::string& path, const Alignment& alignment,
                                  int most_samples);

}  // namespace esr::workflows
