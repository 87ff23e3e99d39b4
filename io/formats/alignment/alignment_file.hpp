#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "io/formats/alignment/parsers.hpp"
#include "io/formats/text.hpp"

namespace esr::inline formats::inline alignment {

/// `by_name` leaves out the rows that programs name as annotation, and refuses others that look like it.
enum class AnnotationRows : std::uint8_t { by_name, drop, keep };

/// The user's answers to what a file leaves open.
struct AlignmentOptions {
    bool alphabet_declared = false;  ///< Then the letters are not taken for DNA.
    std::optional<Dots> dots;
    AnnotationRows annotation = AnnotationRows::by_name;
    bool keep_excluded = false;  ///< Keep the columns that a NEXUS file excludes.
};

/// An alignment whose names are not settled yet: only a tree can tell whether the words after the first
/// in a FASTA header are a description or the rest of the name.
struct AlignmentFile {
    Alignment alignment;
    bool names_are_headers = false;
    std::vector<std::string> notes;
    std::vector<std::string> annotation;  ///< The rows left out, which a tree may have as tips.
    std::vector<bool> excluded;           ///< By the file's own columns: those left out. Empty where none is.
};

/// Any format, recognised by content. Throws `InputError`.
AlignmentFile parse_alignment(const Source& source, const AlignmentOptions& options = {});

/// Refuses what no command can use: too few sequences, no residue, or names that are not fit to print.
void check_usable(const Source& source, const Alignment& alignment);

}  // namespace esr::inline formats::inline alignment
