#pragma once

#include "engine/likelihood/schedule.hpp"

namespace esr::inline likelihood {

/// A shared schedule for some of another's columns, in the order given. It has no parts.
Schedule restricted(const Schedule& whole, const std::vector<int>& columns);

}  // namespace esr::inline likelihood
