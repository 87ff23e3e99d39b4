#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/formats/text.hpp"
#include "models/library.hpp"

namespace esr::inline formats::inline model {

/// One `frequency NAME = ...;` or `model NAME = ...;` from the MODELS block of IQ-TREE's NEXUS files.
struct Definition {
    bool is_model = false;
    std::string value;  ///< Without comments.
    std::string place;  ///< The file and the name, for messages.
    int position = 0;   ///< In the file.
};

/// By upper-case name.
using Definitions = std::map<std::string, Definition>;

Definitions parse_definitions(const Source& source);

struct ProfileRows {
    std::vector<Profile> profiles;
    bool weighted = false;
};

/// One profile a line: an optional name, then 20 frequencies, with an optional weight before or after them.
/// A heading of the 20 letters gives their order. Without `mixture`, a 21st number may be anything, such as
/// the site's, and all weights are equal.
ProfileRows parse_profile_rows(const Source& source, bool mixture = true);

}  // namespace esr::inline formats::inline model
