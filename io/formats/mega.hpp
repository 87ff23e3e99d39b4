#pragma once

#include "io/formats/records.hpp"

namespace esr {

/// MEGA's `.meg`, sequential or interleaved.
Matrix parse_mega(const Source& source);

}  // namespace esr
