#pragma once

// A folder with one alignment for each family, and their trees.

#include <functional>
#include <string>
#include <vector>

#include "io/formats/family.hpp"

namespace esr::inline formats {

struct FolderOptions {
    std::string folder;
    /// A folder with a tree named after each alignment, or a file with a tree for each in their order, or
    /// with one for all. Empty for none.
    std::string trees;
    FamilyOptions family;  ///< How each is read. Its paths and `own_tree` play no part.
    std::vector<std::string>
        other_files;  ///< The command's other inputs and outputs, which may lie there too.
};

struct FamilyFolder {
    /// In the order of their names' bytes, which is IQ-TREE's.
    std::vector<std::string> paths;
    std::vector<Family> families;
    std::vector<std::string> tree_paths;
    std::vector<std::string> notes;
};

/// Reads every file, and then throws one `InputError` that names those that are bad. `after_file` is called
/// as it goes.
FamilyFolder read_family_folder(const FolderOptions& options,
                                const std::function<void(std::size_t files)>& after_file);

}  // namespace esr::inline formats
