#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/tree.hpp"
#include "io/formats/alignment/alignment_file.hpp"

namespace esr::inline formats {

/// What to make of a tree inside the alignment's file, when no other is given.
enum class OwnTree : std::uint8_t { required, optional, ignored };

struct FamilyOptions {
    std::string alignment_path;
    std::string tree_path;           ///< Empty: use the tree inside the alignment's file.
    std::optional<int> tree_number;  ///< From 1; picks one from a file of several.
    bool common_names = false;       ///< Keep only the names that both files have.
    Alphabet alphabet = Alphabet::protein;
    OwnTree own_tree = OwnTree::required;
    AlignmentOptions reading;
};

/// An alignment and its tree, whose tips carry the alignment's rows and names.
struct Family {
    Alignment alignment;
    Tree tree;                       ///< Without nodes if none was required or found.
    std::vector<std::string> notes;  ///< What the user should be told about how the files were read.
    bool tree_from_report = false;
};

/// Throws `InputError`, with the file, the place and the cause. `extend` may add other files' columns before
/// the tree is matched, and then there need be no alignment to start from.
Family read_family(const FamilyOptions& given, const std::function<void(AlignmentFile&)>& extend = {});

/// The step of `read_family` after parsing. The paths in `options` serve only the messages.
Family join_family(AlignmentFile file, Tree tree, const FamilyOptions& options);

}  // namespace esr::inline formats
