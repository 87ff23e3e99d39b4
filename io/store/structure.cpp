#include "io/store/structure.hpp"

#include <fcntl.h>
#include <hdf5_hl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <set>
#include <stdexcept>

#include "io/store/hdf5.hpp"
#include "io/store/ownership.hpp"
#include "io/store/posix_file.hpp"

namespace esr::inline store {
namespace {

using namespace hdf5;

/// Room below this size may be cut from space that HDF5 has used before, so it is zeroed. Larger room comes
/// from the end of the file, which reads as zeros without a write.
constexpr std::size_t kZeroedBytes = 1 << 16;

void move_link(hid_t file, const std::string& from, const std::string& to) {
    check(H5Lmove(file, from.c_str(), file, to.c_str(), utf8_names(), H5P_DEFAULT), from);
}

/// Renames a user's object whose name esr needs, and gives the new path.
std::string set_aside(hid_t file, const std::string& path) {
    std::string kept = path + ".kept";
    while (H5Lexists(file, kept.c_str(), H5P_DEFAULT) > 0) kept += ".kept";
    move_link(file, path, kept);
    return kept;
}

bool is_group(hid_t file, const std::string& path) {
    return is_hard_link(file, path) && Handle(H5Gopen2(file, path.c_str(), H5P_DEFAULT)) >= 0;
}

/// `seen` has the groups that this change has already put something in.
void make_parents(hid_t file, const std::string& path, const Restructuring& change,
                  std::set<std::string>& seen) {
    for (std::size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
        const std::string group = path.substr(0, end);
        if (!seen.insert(group).second) continue;
        if (is_group(file, group)) {
            // One that outlived its removal, for what a user put in it, takes a new one's place in the order.
            const auto holds = [&](const std::string& removed) { return group.starts_with(removed + "/"); };
            if (std::ranges::any_of(change.remove, holds)) move_link(file, set_aside(file, group), group);
            continue;
        }
        if (H5Lexists(file, group.c_str(), H5P_DEFAULT) > 0) set_aside(file, group);
        make_group(file, group);
    }
}

void add_dataset(hid_t file, const Dataset& dataset) {
    if (!dataset.values.empty() && dataset.values.size() != dataset.bytes()) {
        throw std::logic_error(dataset.path + ": the values do not match the axes");
    }
    if (H5Lexists(file, dataset.path.c_str(), H5P_DEFAULT) > 0) set_aside(file, dataset.path);
    std::vector<hsize_t> sizes;
    for (const Axis& axis : dataset.axes) sizes.push_back(axis.size);
    const Handle space(sizes.empty()
                           ? H5Screate(H5S_SCALAR)
                           : H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
    const Handle type = dataset.type == ElementType::text ? text_type(dataset.element_size)
                                                          : Handle(H5Tcopy(number_type(dataset.type)));
    const Handle properties = creation_properties(H5P_DATASET_CREATE);
    H5Pset_layout(properties, H5D_CONTIGUOUS);
    H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
    Handle made(H5Dcreate2(file, dataset.path.c_str(), type, space, utf8_names(), properties, H5P_DEFAULT));
    check(made, dataset.path);

    const Bytes zeros(dataset.bytes() < kZeroedBytes ? dataset.bytes() : 0);
    const Bytes& values = dataset.values.empty() ? zeros : dataset.values;
    if (!values.empty())
        check(H5Dwrite(made, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), dataset.path);
    write_text_attribute(made, "description", dataset.description);
    if (!dataset.units.empty()) write_text_attribute(made, "units", dataset.units);
    if (!dataset.members.empty()) {
        const std::string record = dataset.path.substr(0, dataset.path.rfind('/'));
        write_text_attribute(Handle(H5Gopen2(file, record.c_str(), H5P_DEFAULT)), kMembers, dataset.members);
    }
    restore_attributes(file, dataset.path, made);
    for (unsigned axis = 0; axis < sizes.size(); ++axis) {
        check(H5DSset_label(made, axis, dataset.axes[axis].label.c_str()), dataset.path);
    }
    check(H5Dclose(made.release()), dataset.path);
}

void attach_scales(hid_t file, const Dataset& dataset) {
    for (unsigned index = 0; index < dataset.axes.size(); ++index) {
        const Axis& axis = dataset.axes[index];
        if (axis.scale.empty() || axis.scale == dataset.path) continue;
        const Handle scale(H5Dopen2(file, axis.scale.c_str(), H5P_DEFAULT));
        check(scale, axis.scale);
        if (H5DSis_scale(scale) <= 0) check(H5DSset_scale(scale, axis.label.c_str()), axis.scale);
        check(H5DSattach_scale(Handle(H5Dopen2(file, dataset.path.c_str(), H5P_DEFAULT)), scale, index),
              dataset.path);
    }
}

Handle create_file(const std::string& path) {
    Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation_properties(H5P_FILE_CREATE), file_access()));
    check(file, path);
    write_text_attribute(file, "format", "esr");
    write_attribute(file, "format_version", H5T_STD_I32LE, &kFormatVersion);
    write_text_attribute(file, "model_reading", "2");
    return file;
}

// HDF5 cannot change a group whose indexes are damaged, nor remove a link to an object that it cannot read.
// What follows mends such a store.

struct Survey {
    std::set<std::string> groups;   ///< Those that the change touches, but the root.
    std::set<std::string> damaged;  ///< None lies within another.

    /// Notes the groups above a path. False if one is damaged, so that the path is out of reach.
    bool reach(hid_t file, const std::string& path) {
        for (std::size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
            const std::string above = path.substr(0, end);
            if (damaged.contains(above)) return false;
            if (groups.contains(above)) continue;
            if (!is_hard_link(file, above)) return true;
            const Handle object(H5Oopen(file, above.c_str(), H5P_DEFAULT));
            if (object >= 0 && H5Iget_type(object) != H5I_GROUP) return true;
            if (std::vector<std::string> names; list_links(object, names)) {
                groups.insert(above);
                continue;
            }
            // Cells that can still be read by name must not go for the sake of their statistics.
            if (above.starts_with("/models") || above.starts_with("/input")) check(-1, above);
            damaged.insert(above);
            return false;
        }
        return true;
    }
};

Survey survey(hid_t file, const Restructuring& change) {
    Survey found;
    for (const std::string& path : change.remove) {
        if (found.damaged.contains(path) || !found.reach(file, path)) continue;
        const Inventory own = own_objects(file, path);
        for (const std::string& object : own.damaged)
            if (found.reach(file, object)) found.damaged.insert(object);
        for (const std::string& object : own.datasets) found.reach(file, object);
    }
    for (const Dataset& dataset : change.add) found.reach(file, dataset.path);
    return found;
}

std::uint64_t header_offset(hid_t file, const std::string& path) {
    H5L_info_t link{};
    check(H5Lget_info(file, path.c_str(), &link, H5P_DEFAULT), path);
    // From HDF5 1.12 on this is a token, which in a plain file starts with the address.
    std::uint64_t address = 0;
    std::memcpy(&address, &link.u, sizeof address);
    hsize_t user_block = 0;
    H5Pget_userblock(Handle(H5Fget_create_plist(file)), &user_block);
    return user_block + address;
}

/// The root cannot be replaced, and to remove a link from it HDF5 has to read the object's header. So that is
/// overwritten with the smallest that it accepts, a group's (File Format Specification, IV.A.1.a). This
/// claims two links, which keeps HDF5 from looking into the group to free it.
void blank_headers(const std::string& file_path, const std::vector<std::uint64_t>& offsets) {
    // Version 1, one message, two links, 24 bytes of messages; then a symbol table message of 16 bytes.
    constexpr std::array<std::uint8_t, 40> kEmptyHeader{1, 0, 1, 0, 2, 0, 0,    0, 24, 0,
                                                        0, 0, 0, 0, 0, 0, 0x11, 0, 16};
    const PosixFile file(file_path, O_RDWR);
    for (const std::uint64_t offset : offsets) file.write(offset, kEmptyHeader.data(), kEmptyHeader.size());
}

/// Fills a new group with the links of the old one at `path`, in their order.
void copy_group(hid_t old, hid_t made, const std::string& path, const Survey& found) {
    for (const std::string& name : attribute_names(old)) copy_attribute(old, name, made, name);
    std::vector<std::string> names;
    check(list_links(old, names) ? 0 : -1, path);
    const std::string inside = path + "/";
    for (const std::string& name : names) {
        const std::string inner = inside + name;
        if (found.damaged.contains(inner)) continue;
        const Handle object(is_hard_link(old, name) ? H5Oopen(old, name.c_str(), H5P_DEFAULT)
                                                    : H5I_INVALID_HID);
        if (found.groups.contains(inner) && link_count(object) == 1) {
            copy_group(object, make_group(made, name), inner, found);
            continue;
        }
        check(H5Lcopy(old, name.c_str(), made, name.c_str(), utf8_names(), H5P_DEFAULT), inner);
        // The old group is out of reach from now on, so its link does not count.
        if (object >= 0) check(H5Odecr_refcount(object), inner);
    }
}

bool is_in_root(const std::string& path) { return path.rfind('/') == 0; }

}  // namespace

void add_objects(hid_t file, const Restructuring& change) {
    std::set<std::string> groups;
    for (const Dataset& dataset : change.add) {
        make_parents(file, dataset.path, change, groups);
        add_dataset(file, dataset);
    }
    for (const Dataset& dataset : change.add) attach_scales(file, dataset);
    for (const Attribute& attribute : change.attributes) {
        write_text_attribute(Handle(H5Oopen(file, attribute.object.c_str(), H5P_DEFAULT)), attribute.name,
                             attribute.value);
    }
}

void change_structure(const std::string& path, bool create, const Restructuring& change) {
    const auto held = hdf5::lock();
    errno = 0;
    // HDF5 forgets free space on closing, so after this no new dataset can land on a removed one's bytes.
    if (!create && !change.remove.empty()) remove_own(path, change.remove);
    Handle file = create ? create_file(path) : open_file(path, H5F_ACC_RDWR);
    add_objects(file, change);
    check(H5Fclose(file.release()), path);
}

void mend_groups(const std::string& file_path, const Restructuring& change) {
    const auto held = hdf5::lock();
    errno = 0;
    Survey found;
    std::vector<std::uint64_t> headers;
    {
        const Handle file = open_file(file_path, H5F_ACC_RDONLY);
        found = survey(file, change);
        for (const std::string& path : found.damaged)
            if (is_in_root(path)) headers.push_back(header_offset(file, path));
    }
    blank_headers(file_path, headers);

    Handle file = open_file(file_path, H5F_ACC_RDWR);
    for (const std::string& path : found.damaged)
        if (is_in_root(path)) check(H5Ldelete(file, path.c_str(), H5P_DEFAULT), path);
    for (const std::string& path : found.groups) {
        if (!is_in_root(path)) continue;
        const Handle old(H5Gopen2(file, path.c_str(), H5P_DEFAULT));
        if (link_count(old) != 1) continue;
        // Counting a second link keeps HDF5 from freeing the old group, and with it all that it holds.
        check(H5Oincr_refcount(old), path);
        check(H5Ldelete(file, path.c_str(), H5P_DEFAULT), path);
        copy_group(old, make_group(file, path), path, found);
    }
    check(H5Fclose(file.release()), file_path);
}

}  // namespace esr::inline store
