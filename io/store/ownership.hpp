#pragma once

// Tells esr's objects in a store from what users have added, and removes the first without the second.
// Include this from io/store's sources only, and hold `hdf5::lock`.

#include <string>
#include <vector>

#include "io/store/hdf5.hpp"

namespace esr::inline store::hdf5 {

/// On a record's group: the paths from there of the datasets that its checksum covers, one a line.
inline constexpr const char* kMembers = "esr_members";

struct Inventory {
    std::vector<std::string> datasets;
    std::vector<std::string> damaged;  ///< Objects that HDF5 cannot open or list.
    std::vector<std::string> others;   ///< Datasets among them that bear no sign of being esr's.
};

/// What esr wrote at or under a path. Soft and external links are never esr's, and are not followed.
Inventory own_objects(hid_t file, const std::string& path);

/// Whether `remove_own` would leave nothing of a path, whose inventory is `own`, nor any attribute to keep.
bool is_all_own(hid_t file, const std::string& path, const Inventory& own);

/// Removes esr's datasets at or under these paths, and the groups that this leaves empty.
/// Nobody else may have the file open. Throws `std::system_error`, also at a damaged object.
void remove_own(const std::string& file_path, const std::vector<std::string>& paths);

/// Gives a new dataset the attributes that users had put on the removed one of its name.
void restore_attributes(hid_t file, const std::string& path, hid_t dataset);

}  // namespace esr::inline store::hdf5
