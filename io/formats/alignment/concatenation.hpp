#pragma once

// Alignments of the same sequences, side by side.

#include "io/formats/alignment/alignment_file.hpp"

namespace esr::inline formats::inline alignment {

/// Adds the columns of `more`, which is from the file `path`. A sequence that one side lacks gets `?` there:
/// its residues are unknown, and not deleted. Throws `InputError`.
void append_columns(AlignmentFile& whole, const AlignmentFile& more, const std::string& path);

/// Adds a column of 3Di states for each of `whole`. If `states` was aligned otherwise, each state goes to its
/// residue's column. Throws `InputError`.
void append_3di(AlignmentFile& whole, const AlignmentFile& states, const std::string& path);

}  // namespace esr::inline formats::inline alignment
