#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "io/store/posix_file.hpp"

namespace esr::inline store {

/// The first 48 bytes of an HDF5 file, from which a reader finds all else: version 2 or 3, with addresses of
/// eight bytes (HDF5 File Format Specification, II.A).
struct Superblock {
    std::array<char, 48> bytes{};

    /// Nothing if the file starts in another way, or the checksum is wrong.
    static std::optional<Superblock> read(const PosixFile& file);

    /// No program has left it open for writing, and it has no extension, which would hold tables of shared
    /// messages or of free space.
    [[nodiscard]] bool is_plain() const;
    /// Of the bytes that HDF5 uses. It ignores any further ones.
    [[nodiscard]] std::uint64_t end() const;
    /// Gives the address of the root group's header.
    void set_root(std::uint64_t address);
};

}  // namespace esr::inline store
