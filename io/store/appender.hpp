#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "io/store/posix_file.hpp"
#include "io/store/superblock.hpp"
#include "io/store/writer.hpp"

namespace esr::inline store {

/// Changes a store's structure without copying it, in the manner of a
/// copy-on-write tree. Each group that changes is made anew behind the file's end, up to the root, with
/// links to the objects that stay. The new datasets follow. Once all that is on the disk, one write of the
/// superblock, within one sector, names the new root and the new end. No other byte in use ever changes, so
/// a kill leaves the old structure or the new, and a reader that has the file open keeps the old.
class Appender {
public:
    /// What the file has past the bytes in use: what `add_margin` gave it, or whatever a kill has left.
    enum class Margin : std::uint8_t { blank, unknown };

    /// `path` names `file`, which outlives this. While it works, an empty file stands at `token`. That keeps
    /// two jobs from appending at once where locks do not.
    Appender(std::string path, std::string token, const PosixFile& file, Margin margin);
    /// Takes the margin off.
    ~Appender();
    Appender(const Appender&) = delete;
    Appender& operator=(const Appender&) = delete;

    /// False, with the structure as it was, where an object that stays would have to change:
    /// - a dimension scale, which lists its datasets, gains or loses one;
    /// - users have added to what is removed, or have a second link to a changed group, or any references;
    /// - there is damage, or another tool has rewritten the file in another form;
    /// - another program has changed the file since this one opened it.
    /// Throws `std::system_error`.
    bool append(const Restructuring& change);

private:
    [[nodiscard]] bool is_as_left() const;
    void cut_margin();
    void await_readers(std::uint64_t end);

    std::string path_, token_;
    const PosixFile& file_;
    std::optional<Superblock> superblock_;  ///< As this last read or wrote it.
    Margin margin_;
    std::uint64_t settled_size_;  ///< A size that every reader has seen the file have.
    std::chrono::steady_clock::time_point grown_;
    std::optional<bool> has_references_;
};

/// Lengthens a file by some megabytes of zeros, which take no room on most file systems, if it can. HDF5
/// notes a file's size before it reads the superblock, and refuses the file if that names a later end. So the
/// file has to grow well before its superblock does.
void add_margin(const PosixFile& file);

/// The size of an HDF5 file without any margin.
std::uint64_t bytes_in_use(const PosixFile& file);

}  // namespace esr::inline store
