#include "io/cli/output_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "engine/core/error.hpp"
#include "io/store/reader.hpp"

namespace esr {
namespace {

namespace fs = std::filesystem;

/// Such as /dev/stdout or a link: it is written through, never replaced.
bool is_special(const std::string& path) {
    const fs::file_status status = fs::symlink_status(path);
    return fs::exists(status) && !fs::is_regular_file(status);
}

std::string draft_of(const std::string& path) { return fmt::format("{}.{}.tmp", path, getpid()); }

void check_output(const std::string& path, const std::vector<std::string>& inputs) {
    std::error_code absent;
    for (const std::string& input : inputs) {
        if (fs::equivalent(path, input, absent))
            throw InputError(path + " is an input, and would be overwritten: choose another -o");
    }
    if (fs::is_directory(path, absent)) throw InputError(path + " is a folder: choose another -o");
    if (fs::is_regular_file(path, absent) && is_hdf5_file(path)) {
        throw InputError(path + " is an HDF5 file, and would be overwritten: choose another -o");
    }
    const fs::path folder = fs::absolute(path).parent_path();
    if (access(fs::exists(path, absent) ? path.c_str() : (folder / "").c_str(), W_OK) != 0) {
        throw InputError(fmt::format("{}: cannot write: {}", path, std::strerror(errno)));
    }
}

}  // namespace

OutputFiles::OutputFiles(const std::vector<std::string>& paths, const std::vector<std::string>& inputs) {
    for (const std::string& path : paths) {
        if (path.empty()) throw InputError("-o is empty");
        check_output(path, inputs);
        files_[path];
    }
}

OutputFiles::~OutputFiles() {
    std::error_code absent;
    for (const auto& [path, file] : files_) fs::remove(draft_of(path), absent);
}

std::ostream& OutputFiles::open(const std::string& path) {
    std::ofstream& file = files_.at(path);
    if (!file.is_open()) file.open(is_special(path) ? path : draft_of(path), std::ios::binary);
    if (!file) throw std::runtime_error(fmt::format("{}: cannot write: {}", path, std::strerror(errno)));
    return file;
}

void OutputFiles::commit() {
    for (auto& [path, file] : files_) {
        open(path);
        file.close();
        if (!file) throw std::runtime_error(fmt::format("{}: cannot write: {}", path, std::strerror(errno)));
    }
    for (const auto& [path, file] : files_) {
        if (!is_special(path)) fs::rename(draft_of(path), path);
    }
}

void check_prefix(const std::string& prefix) {
    if (std::filesystem::path(prefix).filename().empty())
        throw InputError("-o needs a prefix for the files' names, such as results/family");
}

}  // namespace esr
