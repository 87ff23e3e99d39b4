#include "io/store/removal.hpp"

#include <fcntl.h>
#include <hdf5_hl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <string_view>

#include "io/store/ownership.hpp"
#include "io/store/posix_file.hpp"

namespace esr::hdf5 {
namespace {

/// Each comes before its parent.
using Paths = std::set<std::string, std::greater<>>;

/// Ours, and those of HDF5's dimension scales.
constexpr std::array<std::string_view, 7> kDatasetAttributes{
    "description", "units", "CLASS", "NAME", "REFERENCE_LIST", "DIMENSION_LIST", "DIMENSION_LABELS"};

std::string parent_of(const std::string& path) {
    return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
}

/// While a dataset is away, users' attributes of it wait on its group, under this and their name.
std::string waiting_prefix(const std::string& path) { return path.substr(path.rfind('/') + 1) + "/"; }

std::vector<std::string> attribute_names(hid_t object) {
    std::vector<std::string> names;
    const auto add = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
        static_cast<std::vector<std::string>*>(list)->emplace_back(name);
        return 0;
    };
    H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names);
    return names;
}

void copy_attribute(hid_t from, const std::string& name, hid_t to, const std::string& new_name) {
    const Handle source(H5Aopen(from, name.c_str(), H5P_DEFAULT));
    const Handle type(H5Aget_type(source));
    const Handle space(H5Aget_space(source));
    check(space, name);
    Bytes values(1 + H5Tget_size(type) * H5Sget_simple_extent_npoints(space));
    check(H5Aread(source, type, values.data()), name);
    if (H5Aexists(to, new_name.c_str()) > 0) check(H5Adelete(to, new_name.c_str()), name);
    const herr_t status = H5Awrite(
        Handle(H5Acreate2(to, new_name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT)), type, values.data());
#if H5_VERSION_GE(1, 12, 0)
    H5Treclaim(type, space, H5P_DEFAULT, values.data());
#else
    H5Dvlen_reclaim(type, space, H5P_DEFAULT, values.data());
#endif
    check(status, name);
}

/// A scale lists its datasets, and HDF5 does not take a deleted one off that list. Nothing that esr reads
/// depends on the list, so a scale that is damaged or gone is no failure.
void detach_scales(hid_t dataset) {
    const int rank = H5Sget_simple_extent_ndims(Handle(H5Dget_space(dataset)));
    for (int axis = 0; axis < rank; ++axis) {
        std::vector<Handle> scales;
        const auto collect = [](hid_t, unsigned, hid_t scale, void* found) -> herr_t {
            static_cast<std::vector<Handle>*>(found)->emplace_back(H5Oopen(scale, ".", H5P_DEFAULT));
            return 0;
        };
        H5DSiterate_scales(dataset, axis, nullptr, collect, &scales);
        for (const Handle& scale : scales) H5DSdetach_scale(dataset, scale, axis);
    }
}

void prepare_to_remove(hid_t file, const std::string& path) {
    const Handle dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT));
    if (link_count(dataset) == 1) detach_scales(dataset);
    for (const std::string& name : attribute_names(dataset)) {
        if (std::ranges::count(kDatasetAttributes, name) > 0) continue;
        copy_attribute(dataset, name, Handle(H5Gopen2(file, parent_of(path).c_str(), H5P_DEFAULT)),
                       waiting_prefix(path) + name);
    }
}

bool has_users_attributes(hid_t group, const std::string& path) {
    std::vector<std::string> attributes = attribute_names(group);
    std::erase(attributes, kMembers);
    if (parent_of(path) == "/models") std::erase(attributes, "model");
    return !attributes.empty();
}

/// Unlinks the objects, and then each group that holds nothing else. A group whose indexes are too
/// damaged to change goes as a whole.
void unlink_all(hid_t file, const Paths& objects, const Paths& groups) {
    Paths stuck;
    const auto unlink = [&](const std::string& path) {
        if (H5Ldelete(file, path.c_str(), H5P_DEFAULT) < 0) stuck.insert(path);
    };
    for (const std::string& path : objects) unlink(path);
    for (const std::string& path : groups) {
        const Handle group(H5Gopen2(file, path.c_str(), H5P_DEFAULT));
        if (group < 0) continue;
        std::vector<std::string> names;
        list_links(group, names);
        const std::string inside = path + "/";
        const auto is_stuck = [&](const std::string& name) { return stuck.contains(inside + name); };
        if (has_users_attributes(group, path) || !std::ranges::all_of(names, is_stuck)) {
            // All that is left of this record is the user's, also where it is a copy of ours.
            if (objects.contains(path + "/complete")) write_text_attribute(group, kMembers, "");
            continue;
        }
        std::erase_if(stuck, [&](const std::string& inner) { return inner.starts_with(inside); });
        // Counting a second link keeps HDF5 from freeing the group's indexes, which may be damaged. The room
        // would not be used again anyway.
        check(H5Oincr_refcount(group), path);
        unlink(path);
    }
    if (!stuck.empty()) check(-1, *stuck.begin());
}

/// HDF5 cannot remove a link to an object whose header it cannot read. So each such header is overwritten
/// with the smallest that it accepts, a group's (File Format Specification, IV.A.1.a). This claims two links,
/// which keeps HDF5 from looking into the group to free it.
void blank_headers(const std::string& file_path, const std::vector<std::uint64_t>& offsets) {
    // Version 1, one message, two links, 24 bytes of messages; then a symbol table message of 16 bytes.
    constexpr std::array<std::uint8_t, 40> kEmptyHeader{1, 0, 1, 0, 2, 0, 0,    0, 24, 0,
                                                        0, 0, 0, 0, 0, 0, 0x11, 0, 16};
    const PosixFile file(file_path, O_RDWR);
    for (const std::uint64_t offset : offsets) file.write(offset, kEmptyHeader.data(), kEmptyHeader.size());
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

}  // namespace

void remove_own(const std::string& file_path, const std::vector<std::string>& paths) {
    Paths datasets, damaged, groups;
    std::vector<std::uint64_t> headers;
    {
        const Handle file(H5Fopen(file_path.c_str(), H5F_ACC_RDONLY, file_access()));
        check(file, file_path);
        for (const std::string& path : paths) {
            const Inventory own = own_objects(file, path);
            datasets.insert(own.datasets.begin(), own.datasets.end());
            damaged.insert(own.damaged.begin(), own.damaged.end());
            for (const auto* objects : {&own.datasets, &own.damaged}) {
                for (std::string object : *objects)
                    while (object.size() > path.size()) groups.insert(object = parent_of(object));
            }
        }
        for (const std::string& path : damaged) headers.push_back(header_offset(file, path));
    }
    blank_headers(file_path, headers);

    Handle file(H5Fopen(file_path.c_str(), H5F_ACC_RDWR, file_access()));
    check(file, file_path);
    // A scale must outlive the datasets that are attached to it.
    for (const std::string& path : datasets) prepare_to_remove(file, path);
    datasets.merge(damaged);
    unlink_all(file, datasets, groups);
    check(H5Fclose(file.release()), file_path);
}

void restore_attributes(hid_t file, const std::string& path, hid_t dataset) {
    const Handle group(H5Gopen2(file, parent_of(path).c_str(), H5P_DEFAULT));
    const std::string prefix = waiting_prefix(path);
    for (const std::string& name : attribute_names(group)) {
        if (!name.starts_with(prefix)) continue;
        copy_attribute(group, name, dataset, name.substr(prefix.size()));
        check(H5Adelete(group, name.c_str()), name);
    }
}

}  // namespace esr::hdf5
