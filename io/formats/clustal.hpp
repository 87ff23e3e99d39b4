#pragma once

#include "io/formats/records.hpp"

namespace esr {

Records parse_clustal(const Source& source);

}  // namespace esr
