#pragma once

#include "io/formats/records.hpp"

namespace esr {

/// GCG's MSF. Its checksums are not checked, as many programs write zeros or stale ones.
Matrix parse_msf(const Source& source);

}  // namespace esr
