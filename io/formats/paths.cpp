#include "io/formats/paths.hpp"

#include <algorithm>

namespace esr::inline formats {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
    std::error_code absent;
    return fs::is_regular_file(path, absent);
}

bool is_folder(const fs::path& path) {
    std::error_code absent;
    return fs::is_directory(path, absent);
}

bool same_file(const fs::path& a, const fs::path& b) {
    std::error_code absent;
    return fs::equivalent(a, b, absent);
}

std::vector<fs::path> visible_entries(const fs::path& folder, std::error_code& error) {
    std::vector<fs::path> paths;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error))
        if (!entry.path().filename().string().starts_with('.')) paths.push_back(entry.path());
    std::ranges::sort(paths);
    return paths;
}

}  // namespace esr::inline formats
