#pragma once

#include <span>
#include <string>
#include <string_view>

#include "engine/core/tree.hpp"
#include "io/formats/scanner.hpp"

namespace esr {

/// One tree; `source` names it in messages. Throws `InputError`.
Tree parse_newick(std::string_view text, const std::string& source = "tree");

/// The tree at the scanner, with its `;`. The last tree of a text may lack the `;`.
Tree take_newick(Scanner& scanner);

/// Labels are quoted where they need it, and lengths read back to the same bits.
/// For NEXUS, give each node a comment in brackets; every label is then quoted.
std::string format_newick(const Tree& tree, std::span<const std::string> comments = {});

}  // namespace esr
