#pragma once

// Include this from io/store's sources only, and hold `hdf5::lock`.

#include <functional>
#include <string>

#include "io/store/hdf5.hpp"
#include "io/store/superblock.hpp"

namespace esr::inline store::hdf5 {

struct OverlayOutcome {
    /// As HDF5 left it. It is not in the file.
    Superblock superblock;
    /// Whether HDF5 wanted other protected bytes changed too.
    bool withheld_changes = false;
};

/// The system refused a write, where other errors are HDF5's.
struct WriteError : std::system_error {
    explicit WriteError(const std::system_error& cause) : std::system_error(cause) {}
};

/// Lets HDF5 edit a file that others may be reading, as if it began with `superblock`. Only what it writes
/// after the first `protected_bytes` reaches the file; its other writes stay in memory, where it alone sees
/// them. The file never shrinks, and if it had only zeros past the old superblock's end, it has only zeros
/// past the new one's. `path` names `file`. Throws `std::system_error`.
OverlayOutcome edit_through_overlay(const std::string& path, const PosixFile& file,
                                    const Superblock& superblock, std::uint64_t protected_bytes,
                                    const std::function<void(hid_t file)>& edit);

}  // namespace esr::inline store::hdf5
