#pragma once

#include <string>

#include "io/store/hdf5.hpp"
#include "io/store/writer.hpp"

namespace esr::inline store {

/// Applies a change, through HDF5, to a file that nobody else has open; `create` starts it afresh. Every
/// new dataset is contiguous and has its place in the file. Throws `std::system_error`.
void change_structure(const std::string& path, bool create, const Restructuring& change);

/// The part of that which follows the removals, in an open file. Hold `hdf5::lock`.
void add_objects(hid_t file, const Restructuring& change);

/// Makes a change possible that damage has blocked. Each group that it touches is replaced by a new one with
/// the same links and attributes, but without the unreadable objects that the change removes or needs the
/// names of. Nobody else may have the file open. Throws `std::system_error`.
void mend_groups(const std::string& file_path, const Restructuring& change);

}  // namespace esr::inline store
