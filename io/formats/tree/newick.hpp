#pragma once

#include <span>
#include <string>
#include <string_view>

#include "engine/core/tree.hpp"
#include "io/formats/scanner.hpp"

namespace esr::inline formats::inline tree {

/// One tree; `source` names it in messages. Throws `InputError`.
Tree parse_newick(std::string_view text, const std::string& source = "tree");

/// The tree at the scanner, with its `;`. The last tree of a text may lack the `;`. Internal nodes take the
/// names and supports that their comments give.
Tree take_newick(Scanner& scanner);

/// The label, in quotes only if it needs them: ape and Biopython take quotes for part of the name.
std::string newick_label(const std::string& label);

/// Lengths read back to the same bits. For NEXUS, give each node a comment in brackets.
std::string format_newick(const Tree& tree, std::span<const std::string> comments = {});

}  // namespace esr::inline formats::inline tree
