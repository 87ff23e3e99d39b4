#pragma once

#include <filesystem>
#include <vector>

namespace esr::inline formats {

/// Each is false where the system cannot tell.
bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
bool same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// In the order of their names, without hidden ones, such as those that macOS leaves.
std::vector<std::filesystem::path> visible_entries(const std::filesystem::path& folder,
                                                   std::error_code& error);

}  // namespace esr::inline formats
