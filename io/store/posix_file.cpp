#include "io/store/posix_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <mutex>
#include <set>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace esr::inline store {
namespace {

using namespace std::chrono_literals;

/// The ranks of a job that was just killed can take a moment to go.
constexpr auto kPatience = 2s;

/// The system would grant this process its own lock again, and the second holder's close would release both.
struct HeldLocks {
    std::mutex mutex;
    std::set<std::string> paths;
};

HeldLocks& held_locks() {
    static HeldLocks locks;
    return locks;
}

}  // namespace

PosixFile::PosixFile(std::string path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
    check(descriptor_ >= 0);
}

PosixFile::~PosixFile() { close(descriptor_); }

void PosixFile::check(bool good) const {
    if (!good) throw std::system_error(errno, std::generic_category(), path_);
}

std::uint64_t PosixFile::size() const {
    struct stat status {};
    check(fstat(descriptor_, &status) == 0);
    return status.st_size;
}

bool PosixFile::is_at(const std::string& path) const {
    struct stat mine {};
    struct stat named {};
    return fstat(descriptor_, &mine) == 0 && stat(path.c_str(), &named) == 0 && mine.st_dev == named.st_dev &&
           mine.st_ino == named.st_ino;
}

void PosixFile::read(std::uint64_t offset, void* data, std::size_t bytes) const {
    for (std::size_t done = 0; done < bytes;) {
        const ssize_t count =
            pread(descriptor_, static_cast<char*>(data) + done, bytes - done, offset + done);
        if (count == 0) errno = EIO;  // The file has been cut short under us.
        check(count > 0 || errno == EINTR);
        done += std::max<ssize_t>(count, 0);
    }
}

void PosixFile::write(std::uint64_t offset, const void* data, std::size_t bytes) const {
    for (std::size_t done = 0; done < bytes;) {
        const ssize_t count =
            pwrite(descriptor_, static_cast<const char*>(data) + done, bytes - done, offset + done);
        check(count >= 0 || errno == EINTR);
        done += std::max<ssize_t>(count, 0);
    }
}

void PosixFile::copy_permissions(const std::string& source) const {
    struct stat status {};
    if (stat(source.c_str(), &status) != 0) return;
    // Not every file system has owners or modes, and not every user may set them.
    [[maybe_unused]] const int group_status = fchown(descriptor_, -1, status.st_gid);
    fchmod(descriptor_, status.st_mode & 0777);
    [[maybe_unused]] const int owner_status = fchown(descriptor_, status.st_uid, -1);
}

void PosixFile::copy_from(const PosixFile& source, std::uint64_t total) const {
    std::vector<char> buffer(std::size_t{1} << 20);
    for (std::uint64_t offset = 0; offset < total; offset += buffer.size()) {
        const std::size_t bytes = std::min<std::uint64_t>(buffer.size(), total - offset);
        source.read(offset, buffer.data(), bytes);
        write(offset, buffer.data(), bytes);
    }
}

void PosixFile::allocate(std::uint64_t start, std::uint64_t end) const {
    do {
        errno = posix_fallocate(descriptor_, static_cast<off_t>(start), static_cast<off_t>(end - start));
    } while (errno == EINTR);
    check(errno == 0 || errno == EOPNOTSUPP || errno == EINVAL);
}

void PosixFile::resize(std::uint64_t bytes) const {
    while (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) check(errno == EINTR);
}

// A folder on some file systems cannot be synced, and says so with EINVAL.
void PosixFile::sync() const { check(fdatasync(descriptor_) == 0 || errno == EINVAL); }

FileLock::FileLock(const std::string& path, const std::string& busy) : path_(path) {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (!try_lock()) {
        if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error(busy);
        std::this_thread::sleep_for(50ms);
    }
}

FileLock::~FileLock() {
    const std::lock_guard guard(held_locks().mutex);
    if (file_->is_at(path_)) unlink(path_.c_str());
    file_.reset();
    held_locks().paths.erase(path_);
}

bool FileLock::try_lock() {
    const std::lock_guard guard(held_locks().mutex);
    if (held_locks().paths.contains(path_)) return false;
    auto file = std::make_unique<PosixFile>(path_, O_RDWR | O_CREAT | O_NOFOLLOW);
    struct flock whole_file {};
    whole_file.l_type = F_WRLCK;
    whole_file.l_whence = SEEK_SET;
    // Any other failure means a file system without locks, which must not stop the run.
    if (fcntl(file->descriptor(), F_SETLK, &whole_file) != 0 &&
        (errno == EAGAIN || errno == EACCES || errno == EINTR)) {
        return false;
    }
    if (!file->is_at(path_)) return false;  // The last holder removed the file after we opened it.
    file_ = std::move(file);
    held_locks().paths.insert(path_);
    return true;
}

}  // namespace esr::inline store
