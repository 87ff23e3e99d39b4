#pragma once

#include <cstdint>
#include <string_view>

namespace esr {

enum class Format : std::uint8_t { unknown, fasta, phylip, nexus, clustal, stockholm, newick, iqtree_report };

/// From how the text starts; file names play no part.
Format detect_format(std::string_view text);

/// The text after the line of counts that PAML and PHYLIP put above trees, if it has one.
std::string_view skip_tree_counts(std::string_view text);

}  // namespace esr
