#pragma once

#include <string_view>

#include "io/formats/text.hpp"
#include "models/model.hpp"

namespace esr::inline formats::inline model {

/// A matrix in PAML's layout at the start of `text`: the lower triangle by rows, then 20 frequencies.
/// Remarks may come before and after.
SubstitutionClass parse_paml(const Source& source, std::string_view text);

/// The numbers alone, to twelve digits.
std::string format_paml(const SubstitutionClass& matrix);

}  // namespace esr::inline formats::inline model
