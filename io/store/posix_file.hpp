#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace esr::inline store {

/// An open file. Every failure is a `std::system_error`.
class PosixFile {
public:
    /// `flags` are those of open(2).
    PosixFile(std::string path, int flags);
    ~PosixFile();
    PosixFile(const PosixFile&) = delete;
    PosixFile& operator=(const PosixFile&) = delete;

    [[nodiscard]] int descriptor() const { return descriptor_; }
    [[nodiscard]] std::uint64_t size() const;
    /// Whether `path` now names this very file.
    [[nodiscard]] bool is_at(const std::string& path) const;

    void read(std::uint64_t offset, void* data, std::size_t bytes) const;
    void write(std::uint64_t offset, const void* data, std::size_t bytes) const;
    /// Takes the first bytes of another file.
    void copy_from(const PosixFile& source, std::uint64_t total) const;
    /// Takes the mode of another file, and its owner and group where that is allowed.
    void copy_permissions(const std::string& source) const;
    /// Claims the disk blocks of this range, so that later writes find room.
    void allocate(std::uint64_t start, std::uint64_t end) const;
    /// What it adds reads as zeros.
    void resize(std::uint64_t bytes) const;
    void sync() const;

private:
    void check(bool good) const;

    std::string path_;
    int descriptor_;
};

/// Keeps a second writer out, on this node or another. On a file system without locks it keeps out nothing.
///
/// It is a POSIX record lock, which cluster file systems share among nodes; flock(2) is local to a node on
/// GPFS. A process loses such a lock when it closes any descriptor of the file, so the lock lies on a file of
/// its own, which nothing else opens, and which is removed with the lock.
class FileLock {
public:
    /// Throws `std::runtime_error` with the message `busy` if another holds the lock, and `std::system_error`
    /// if the file cannot be made. `path` has its links resolved.
    FileLock(const std::string& path, const std::string& busy);
    ~FileLock();
    FileLock(const FileLock&) = delete;
    FileLock& operator=(const FileLock&) = delete;

private:
    bool try_lock();

    std::string path_;
    std::unique_ptr<PosixFile> file_;
};

}  // namespace esr::inline store
