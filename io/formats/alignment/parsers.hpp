#pragma once

// The parsers of the alignment formats, but for those in fasta.hpp and nexus.hpp.

#include <cstdint>
#include <string>
#include <vector>

#include "io/formats/alignment/records.hpp"

namespace esr::inline formats::inline alignment {

Records parse_clustal(const Source& source);

/// MEGA's `.meg`, sequential or interleaved.
Matrix parse_mega(const Source& source);

/// GCG's MSF. Its checksums are not checked, as many programs write zeros or stale ones.
Matrix parse_msf(const Source& source);

/// PHYLIP does not declare its layout, so each is tried against the header's counts.
/// Adds to `notes` if text follows the sequences, as PAML allows.
Records parse_phylip(const Source& source, std::vector<std::string>& notes);

Records parse_stockholm(const Source& source);

/// The Newick text of the `#=GF NH` lines, with all else blanked so that lines and characters keep their
/// places.
std::string stockholm_trees(const Source& source);

// `.` is a gap to HMMER and GCG, but PAML and MEGA write it for "as in the first sequence".

enum class Dots : std::uint8_t { gaps, first_sequence };

/// What the dots in aligned rows mean, where their format does not say. Fails if the rows leave it open.
Dots infer_dots(const Source& source, const Records& records);

/// Puts the first row's residue for each `mark` in the other rows.
void copy_first_row(const Source& source, Records& records, char mark);

}  // namespace esr::inline formats::inline alignment
