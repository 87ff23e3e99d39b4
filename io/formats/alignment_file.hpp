#pragma once

#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "io/formats/text.hpp"

namespace esr {

/// An alignment whose names are not settled yet: only a tree can tell whether the words after the first
/// in a FASTA header are a description or the rest of the name.
struct AlignmentFile {
    Alignment alignment;
    bool names_are_headers = false;
    std::vector<std::string> notes;
};

/// Any format, recognised by content. Throws `InputError`.
AlignmentFile parse_alignment(const Source& source);

/// Refuses what no command can use: too few sequences, no residue, or names that are not fit to print.
void check_usable(const Source& source, const Alignment& alignment);

}  // namespace esr
