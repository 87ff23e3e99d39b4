#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/tree.hpp"
#include "io/formats/alignment_file.hpp"

namespace esr {

struct FamilyOptions {
    std::string alignment_path;
    std::string tree_path;           ///< Empty: use the tree inside the alignment's file.
    std::optional<int> tree_number;  ///< From 1; picks one from a file of several.
    bool common_names = false;       ///< Keep only the names that both files have.
    Alphabet alphabet = Alphabet::protein;
};

/// An alignment and its tree, whose tips carry the alignment's rows and names.
struct Family {
    Alignment alignment;
    Tree tree;
    std::vector<std::string> notes;  ///< What the user should be told about how the files were read.
};

/// Throws `InputError`, with the file, the place and the cause.
Family read_family(const FamilyOptions& options);

/// The step of `read_family` after parsing. The paths in `options` serve only the messages.
Family join_family(AlignmentFile file, Tree tree, const FamilyOptions& options);

}  // namespace esr
