#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/tree.hpp"
#include "io/formats/text.hpp"

namespace esr::inline formats::inline tree {

/// The tree in Newick, NEXUS or Stockholm text, or in an IQ-TREE report; nothing if the text is an alignment
/// without one. `number`, from 1, picks one of several, and is needed if they differ. Throws `InputError`.
std::optional<Tree> parse_tree(const Source& source, std::optional<int> number,
                               std::vector<std::string>& notes);

/// The same for a file that was given as a tree, and so has to hold one.
Tree require_tree(const Source& source, std::optional<int> number, std::vector<std::string>& notes);

/// Shows `visit` every tree of a file, and returns their number. Throws `InputError`.
int for_each_tree(const Source& source, const std::function<void(Tree)>& visit,
                  std::vector<std::string>& notes);

/// A tree whose tips have distinct names and rows, and whose branches all have lengths; negative ones count
/// as zero. Throws `InputError`.
Tree read_bare_tree(const Source& source, std::optional<int> number,
                    const std::function<void(std::string_view)>& note);

}  // namespace esr::inline formats::inline tree
