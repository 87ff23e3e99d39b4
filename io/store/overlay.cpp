#include "io/store/overlay.hpp"

#include <algorithm>
#include <cstring>

namespace esr::inline store::hdf5 {
namespace {

struct Write {
    std::uint64_t offset = 0;
    Bytes bytes;
};

struct Overlay {
    const PosixFile& file;
    std::uint64_t protected_bytes = 0;
    std::vector<Write> withheld;  ///< In order.
    std::uint64_t written_up_to = 0;
    std::optional<WriteError> failure;

    /// Puts the withheld writes over some bytes of the file.
    void cover(std::uint64_t offset, char* data, std::size_t size) const {
        for (const Write& write : withheld) {
            const std::uint64_t start = std::max(offset, write.offset);
            const std::uint64_t end = std::min(offset + size, write.offset + write.bytes.size());
            if (start < end)
                std::memcpy(data + (start - offset), &write.bytes[start - write.offset], end - start);
        }
    }

    void write(std::uint64_t offset, const char* data, std::size_t size) {
        const std::size_t below =
            std::min<std::uint64_t>(size, protected_bytes - std::min(offset, protected_bytes));
        if (below > 0) withheld.push_back({offset, Bytes(data, data + below)});
        if (below == size || failure) return;
        // HDF5 cannot close a file after a failed write, so it is not told.
        try {
            file.write(offset + below, data + below, size - below);
            written_up_to = std::max(written_up_to, offset + size);
        } catch (const std::system_error& error) {
            failure.emplace(error);
        }
    }

    [[nodiscard]] bool changes_bytes_from(std::uint64_t first) const {
        return std::ranges::any_of(withheld, [&](const Write& write) {
            const std::uint64_t start = std::max(first, write.offset),
                                end = write.offset + write.bytes.size();
            if (start >= end) return false;
            Bytes stored(end - start);
            file.read(start, stored.data(), stored.size());
            Bytes wanted = stored;
            cover(start, wanted.data(), wanted.size());
            return wanted != stored;
        });
    }
};

/// A driver's functions get no argument of ours. HDF5's lock guards this.
Overlay* current = nullptr;

struct CurrentOverlay {
    explicit CurrentOverlay(Overlay& overlay) { current = &overlay; }
    ~CurrentOverlay() { current = nullptr; }
    CurrentOverlay(const CurrentOverlay&) = delete;
    CurrentOverlay& operator=(const CurrentOverlay&) = delete;
};

hid_t register_driver() {
    static const H5FD_class_t kPlain = plain_driver();
    H5FD_class_t driver = kPlain;
    // With a descriptor that cannot write, HDF5 has no way round the overlay.
    driver.open = [](const char* name, unsigned /*flags*/, hid_t access, haddr_t most) {
        return kPlain.open(name, H5F_ACC_RDONLY, access, most);
    };
    driver.read = [](H5FD_t* file, H5FD_mem_t kind, hid_t transfer, haddr_t offset, std::size_t size,
                     void* data) -> herr_t {
        if (current == nullptr || kPlain.read(file, kind, transfer, offset, size, data) < 0) return -1;
        current->cover(offset, static_cast<char*>(data), size);
        return 0;
    };
    driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t offset, std::size_t size,
                      const void* data) noexcept -> herr_t {
        if (current == nullptr) return -1;
        current->write(offset, static_cast<const char*>(data), size);
        return 0;
    };
    driver.truncate = nullptr;
    return H5FDregister(&driver);
}

}  // namespace

OverlayOutcome edit_through_overlay(const std::string& path, const PosixFile& file,
                                    const Superblock& superblock, std::uint64_t protected_bytes,
                                    const std::function<void(hid_t file)>& edit) {
    static const hid_t kDriver = register_driver();
    Overlay overlay{file, protected_bytes, {{0, Bytes(superblock.bytes.begin(), superblock.bytes.end())}}};
    try {
        const CurrentOverlay scope(overlay);
        const Handle access = file_access();
        check(H5Pset_driver(access, kDriver, nullptr), path);
        Handle opened(H5Fopen(path.c_str(), H5F_ACC_RDWR, access));
        check(opened, path);
        edit(opened);
        check(H5Fclose(opened.release()), path);
    } catch (const std::system_error&) {
        if (!overlay.failure) throw;
    }
    if (overlay.failure) throw WriteError(*overlay.failure);

    OverlayOutcome outcome;
    auto& head = outcome.superblock.bytes;
    overlay.cover(0, head.data(), head.size());
    outcome.withheld_changes = overlay.changes_bytes_from(head.size());
    const std::uint64_t end = outcome.superblock.end();
    check(end >= protected_bytes && outcome.superblock.is_plain() ? 0 : -1, path);
    if (overlay.written_up_to > end) {
        const Bytes zeros(overlay.written_up_to - end);
        file.write(end, zeros.data(), zeros.size());
    }
    if (file.size() < end) file.resize(end);
    return outcome;
}

}  // namespace esr::inline store::hdf5
