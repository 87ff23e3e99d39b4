#include "workflows/output/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <ostream>
#include <set>
#include <sstream>
#include <stdexcept>

#include "engine/core/error.hpp"
#include "io/store/dataset.hpp"
#include "io/store/posix_file.hpp"

namespace esr::workflows::inline output {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecord = ".esr";
constexpr const char* kDrafts = ".esr-new";
constexpr const char* kLock = ".esr-lock";
constexpr const char* kBusy =
    ": another job is writing under this name; wait for it to end, or choose another -o";
constexpr int kMostLinks = 40;

std::string cannot_write(const std::string& path, const std::string& cause = std::strerror(errno)) {
    return fmt::format("{}: cannot write: {}", path, cause);
}

/// The file that a path leads to, which need not exist yet. Empty for a device or a pipe, and for
/// /dev/stdout and its like even where the shell has sent them to a file.
fs::path place_of(const std::string& path) {
    std::error_code absent;
    if (fs::is_directory(path, absent)) throw InputError(path + " is a folder: choose another -o");
    if (fs::is_other(path, absent)) return {};
    fs::path place = fs::absolute(path);
    for (int link = 0; link < kMostLinks; ++link) {
        std::error_code error;
        const fs::path folder = fs::canonical(place.parent_path(), error);
        if (error) throw InputError(cannot_write(path, error.message()));
        if (folder.string().starts_with("/proc/")) return {};
        place = folder / place.filename();
        if (!fs::is_symlink(place, absent)) return place;
        place = folder / fs::read_symlink(place);
    }
    throw InputError(cannot_write(path, std::strerror(ELOOP)));
}

void check_writable(const std::string& path, const fs::path& place) {
    if ((access(place.c_str(), W_OK) != 0 && errno != ENOENT) ||
        access(place.parent_path().c_str(), W_OK) != 0)
        throw InputError(cannot_write(path));
}

/// "a, b, c and 4 more".
std::string some_of(const std::vector<std::string>& paths) {
    const std::size_t shown = std::min<std::size_t>(paths.size(), 6);
    return fmt::format("{}{}", fmt::join(paths.begin(), paths.begin() + shown, ", "),
                       shown < paths.size() ? fmt::format(" and {} more", paths.size() - shown) : "");
}

}  // namespace

FileDigest digest_file(const std::string& path) {
    const PosixFile file(path, O_RDONLY);
    FileDigest digest{file.size()};
    Bytes buffer(std::min<std::uint64_t>(digest.bytes, 1 << 20));
    for (std::uint64_t offset = 0; offset < digest.bytes; offset += buffer.size()) {
        const std::size_t bytes = std::min<std::uint64_t>(buffer.size(), digest.bytes - offset);
        file.read(offset, buffer.data(), bytes);
        digest.checksum = checksum(buffer.data(), bytes, digest.checksum);
    }
    return digest;
}

OutputRecord read_output_record(const std::string& path) {
    OutputRecord record;
    std::ifstream in(path);
    for (std::string line; std::getline(in, line);) {
        std::istringstream fields(line);
        WrittenFile file;
        std::string ending;
        fields >> file.command >> file.digest.bytes >> std::hex >> file.digest.checksum >>
            std::quoted(ending);
        if (fields && ending.find('/') == std::string::npos) record.emplace(ending, file);
    }
    return record;
}

void write_output_record(std::ostream& out, const OutputRecord& record) {
    out << "# The files that esr wrote here, and may replace: command, bytes, CRC-32, ending of the name.\n";
    for (const auto& [ending, file] : record) {
        out << fmt::format("{} {} {:08x} ", file.command, file.digest.bytes, file.digest.checksum)
            << std::quoted(ending) << '\n';
    }
}

OutputFiles::OutputFiles(const Context& context, Output output, OutputSet set)
    : context_(context), output_(std::move(output)), set_(std::move(set)) {
    std::set<fs::path> places;
    for (const std::string& path : set_.paths) {
        if (path.empty()) throw InputError("-o is empty");
        output_.refuse_input(path);
        File& file = files_[path];
        file.place = place_of(path);
        if (file.place.empty()) continue;
        check_writable(path, file.place);
        if (!places.insert(file.place).second)
            throw InputError(path + " leads to the same file as another result: choose another -o");
        if (hidden_stem_.empty()) {
            const fs::path name = fs::absolute(output_.path);
            hidden_stem_ = fs::canonical(name.parent_path()) / ("." + name.filename().string());
        }
        // A rename cannot cross file systems, so the draft for a link lies beside its target.
        file.draft = fs::is_symlink(path)
                         ? file.place.parent_path() / ("." + file.place.filename().string() + ".esr-link")
                         : hidden(kDrafts) / ("result" + ending_of(path));
    }
    if (places.empty()) return;
    try {
        lock_ = std::make_unique<FileLock>(hidden(kLock), output_.path + kBusy);
    } catch (const std::system_error& error) {
        throw InputError(cannot_write(output_.path, error.code().message()));
    }
    remove_drafts();  // A killed job may have left some.
    record_ = read_output_record(hidden(kRecord));
    for (const std::string& path : set_.paths) check_replaceable(path);
}

OutputFiles::~OutputFiles() {
    // An open file keeps its folder from being removed on NFS.
    for (auto& [path, file] : files_) file.stream.reset();
    if (lock_) remove_drafts();
}

fs::path OutputFiles::hidden(const std::string& ending) const { return hidden_stem_ + ending; }

std::string OutputFiles::ending_of(const std::string& path) const { return path.substr(output_.path.size()); }

bool OutputFiles::is_own(const std::string& path) const {
    if (!is_file(path) || access(path.c_str(), R_OK) != 0) return false;
    const auto [first, last] = record_.equal_range(ending_of(path));
    if (first == last) return set_.recognise && set_.recognise(path);
    return std::any_of(first, last, [&](const auto& entry) {
        const auto& [command, digest] = entry.second;
        return command == set_.command && digest.bytes == fs::file_size(path) && digest == digest_file(path);
    });
}

void OutputFiles::check_replaceable(const std::string& path) const {
    const fs::path& place = files_.at(path).place;
    if (!is_file(place)) return;
    const bool own = is_own(path);
    output_.refuse_source(path, own);
    if (own) return;
    if (output_.redo) {
        if (is_hdf5_file(path)) require_idle_store(place);
        return;
    }
    std::string cause = "exists, and esr has no record of writing it";
    if (const auto entry = record_.find(ending_of(path)); entry != record_.end()) {
        const std::string& writer = entry->second.command;
        cause = writer == set_.command ? fmt::format("has changed since esr {} wrote it", writer)
                                       : fmt::format("is from esr {}, not esr {}", writer, set_.command);
    }
    throw InputError(fmt::format(
        "{} {}. It is left as it is; move it away, choose another name with -o, or give --redo to replace it",
        path, cause));
}

std::ostream& OutputFiles::open(const std::string& path) {
    File& file = files_.at(path);
    if (file.closed) throw std::logic_error(path + " is closed");
    if (!file.stream && file.place.empty()) {
        file.stream = std::make_unique<std::ofstream>(path, std::ios::binary | std::ios::app);
    } else if (!file.stream) {
        try {
            fs::create_directory(hidden(kDrafts));
            const PosixFile draft(file.draft, O_WRONLY | O_CREAT | O_EXCL);
            file.stream = std::make_unique<std::ofstream>(file.draft, std::ios::binary);
            if (is_file(file.place)) draft.copy_permissions(file.place);
        } catch (const std::system_error& error) {
            throw std::runtime_error(cannot_write(path, error.code().message()));
        }
    }
    if (!*file.stream) throw std::runtime_error(cannot_write(path));
    return *file.stream;
}

void OutputFiles::close(const std::string& path) {
    File& file = files_.at(path);
    if (file.closed) return;
    open(path);
    file.stream->close();
    if (!*file.stream) throw std::runtime_error(cannot_write(path));
    file.stream.reset();
    file.closed = true;
    // Otherwise a crash of the machine could leave neither the old content nor the new.
    if (is_file(file.place)) PosixFile(file.draft, O_RDONLY).sync();
}

/// The files under this name that are no part of this run's results, but could be taken for some.
std::vector<std::string> OutputFiles::leftovers() const {
    std::set<std::string> displaced{set_.command};
    for (const auto& [ending, written] : record_)
        if (files_.contains(output_.path + ending)) displaced.insert(written.command);
    std::set<std::string> paths(set_.siblings.begin(), set_.siblings.end());
    for (const auto& [ending, written] : record_)
        if (displaced.contains(written.command)) paths.insert(output_.path + ending);
    std::erase_if(paths, [&](const std::string& path) {
        return files_.contains(path) || !is_file(path) || output_.is_input(path);
    });
    return {paths.begin(), paths.end()};
}

fs::path OutputFiles::draft_record(const std::string& name, const OutputRecord& record) const {
    fs::path path = hidden(kDrafts) / name;
    std::ofstream out(path, std::ios::binary);
    write_output_record(out, record);
    out.close();
    if (!out) throw std::runtime_error(cannot_write(hidden(kRecord)));
    return path;
}

void OutputFiles::commit() {
    for (const std::string& path : set_.paths) close(path);
    if (!lock_) return;
    // Another program may have written there while we worked.
    for (const std::string& path : set_.paths) check_replaceable(path);
    std::vector<std::string> stale, foreign;
    for (const std::string& path : leftovers())
        (is_own(path) && access(path.c_str(), W_OK) == 0 ? stale : foreign).push_back(path);

    OutputRecord both = record_, after = record_;
    std::erase_if(after, [&](const auto& entry) { return !is_file(output_.path + entry.first); });
    for (const std::string& path : stale) after.erase(ending_of(path));
    for (const auto& [path, file] : files_) {
        if (file.place.empty()) continue;
        const WrittenFile written{set_.command, digest_file(file.draft)};
        after.erase(ending_of(path));
        for (OutputRecord* record : {&both, &after}) record->emplace(ending_of(path), written);
    }
    // All is written before anything moves, and after a kill at any step the record knows every file.
    const fs::path during = draft_record("during", both), last = draft_record("after", after);
    fs::rename(during, hidden(kRecord));
    for (const std::string& path : stale) fs::remove(path);
    for (const auto& [path, file] : files_)
        if (!file.place.empty()) fs::rename(file.draft, file.place);
    fs::rename(last, hidden(kRecord));
    remove_drafts();
    lock_.reset();

    if (!stale.empty())
        context_.note("removed what an earlier run wrote and this one does not: " + some_of(stale));
    if (!foreign.empty())
        context_.note("warning: from an earlier run or another program, and may not match the new files: " +
                      some_of(foreign));
}

void OutputFiles::remove_drafts() const {
    std::error_code absent;
    for (const auto& [path, file] : files_)
        if (!file.draft.empty()) fs::remove(file.draft, absent);
    fs::remove_all(hidden(kDrafts), absent);
}

void check_prefix(const std::string& prefix) {
    if (const fs::path name = fs::path(prefix).filename(); name.empty() || name == "." || name == "..")
        throw InputError("-o needs a prefix for the files' names, such as results/family");
}

}  // namespace esr::workflows::inline output
