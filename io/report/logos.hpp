#pragma once

// A logo travels to the page as one short string, which page/run/sites.js reads. Each column is:
//   -          no residue            .       a residue that is not predicted yet
//   W97f02     residues by falling probability, in percent: the first in upper case, and 100 left out
// and then any of:
//   ?          the residue is in doubt
//   ~42        presence is in doubt, and has this probability
//   =L         the node's own letter, where that is not the first above: - for none, and ? for not known
//   >L         AltAll's letter, where that is not the node's own
//   !y01       a mistake: the true residue, which is the node's own, and its probability

#include <cstddef>
#include <string>
#include <vector>

#include "engine/reconstruct/sequences.hpp"

namespace esr::inline report {

struct LogoSource {
    NodeView node;       ///< For a tip, only the predicted residues.
    std::string own;     ///< By column: an ancestor's most probable sequence, or a tip's known one.
    std::string altall;  ///< Empty for a tip.
    std::span<const std::uint8_t> done;  ///< A tip's predicted columns.
};

struct Logos {
    std::vector<std::string> encoded;  ///< Empty where there was no room.
    double floor = 0;  ///< Residues less probable than this are left out, but for the first, and a doubtful
                       ///< site's second.
};

/// As much detail as fits into so many bytes. If even the least does not, the last sources are left out.
Logos encode_logos(const std::vector<LogoSource>& sources, std::size_t room);

}  // namespace esr::inline report
