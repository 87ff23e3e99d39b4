#include "io/store/ownership.hpp"

#include <hdf5_hl.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string_view>

#include "io/formats/text.hpp"
#include "io/store/hdf5.hpp"

namespace esr::inline store::hdf5 {
namespace {

using Paths = std::set<std::string>;

/// Every dataset of esr's has a description and is never filled by HDF5, which no other tool chooses unasked.
bool looks_own(hid_t dataset) {
    H5D_fill_time_t fill{};
    return H5Pget_fill_time(Handle(H5Dget_create_plist(dataset)), &fill) >= 0 &&
           fill == H5D_FILL_TIME_NEVER && H5Aexists(dataset, "description") > 0;
}

/// A record's datasets and the groups that hold them, if it lists them.
std::optional<Paths> listed_members(hid_t group, const std::string& path) {
    const std::optional<std::string> text =
        read_text_attribute(Handle(H5Aopen(group, kMembers, H5P_DEFAULT)));
    if (!text) return std::nullopt;
    Paths members{path + "/checksum", path + "/complete"};
    for (std::string_view rest = *text; !rest.empty();) {
        for (std::string member = path + "/" + std::string(take_line(rest)); member.size() > path.size();
             member.resize(member.rfind('/'))) {
            members.insert(member);
        }
    }
    return members;
}

/// `listed` is null outside a record that lists its members.
void collect(hid_t file, const std::string& path, const Paths* listed, bool top, Inventory& found) {
    if ((listed != nullptr && !listed->contains(path)) || !is_hard_link(file, path)) return;
    const Handle object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    const H5I_type_t type = H5Iget_type(object);
    if (type == H5I_DATASET)
        (listed != nullptr || looks_own(object) ? found.datasets : found.others).push_back(path);
    std::vector<std::string> names;
    if (object < 0 || (type == H5I_GROUP && !list_links(object, names))) {
        found.damaged.push_back(path);
        return;
    }
    // A second link to a group may lead anywhere in the store, also round in a circle.
    if (type != H5I_GROUP || (listed == nullptr && !top && link_count(object) > 1)) return;

    const std::optional<Paths> members = listed == nullptr ? listed_members(object, path) : std::nullopt;
    if (members) listed = &*members;
    // Where a record has no list, its checksum and mark were still made last. That also tells a user's copy
    // of one of its datasets from the original.
    const std::array<std::string_view, 2> last{"checksum", "complete"};
    const bool ordered = listed == nullptr && keeps_creation_order(object);
    const auto tail =
        ordered ? std::search(names.begin(), names.end(), last.begin(), last.end()) : names.end();
    const auto end = tail == names.end() ? tail : tail + last.size();
    Inventory later;
    for (auto name = names.begin(); name != names.end(); ++name)
        collect(file, path + "/" + *name, listed, false, name < end ? found : later);
    for (const auto* paths : {&later.datasets, &later.others})
        found.others.insert(found.others.end(), paths->begin(), paths->end());
}

/// Each comes before its parent.
using Removals = std::set<std::string, std::greater<>>;

/// Ours, and those of HDF5's dimension scales.
constexpr std::array<std::string_view, 7> kDatasetAttributes{
    "description", "units", "CLASS", "NAME", "REFERENCE_LIST", "DIMENSION_LIST", "DIMENSION_LABELS"};

std::string parent_of(const std::string& path) {
    return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
}

/// While a dataset is away, users' attributes of it wait on its group, under this and their name.
std::string waiting_prefix(const std::string& path) { return path.substr(path.rfind('/') + 1) + "/"; }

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

/// Unlinks the datasets, and then each group that holds nothing else.
void unlink_all(hid_t file, const Removals& datasets, const Removals& groups) {
    for (const std::string& path : datasets) check(H5Ldelete(file, path.c_str(), H5P_DEFAULT), path);
    for (const std::string& path : groups) {
        const Handle group(H5Gopen2(file, path.c_str(), H5P_DEFAULT));
        std::vector<std::string> names;
        check(list_links(group, names) ? 0 : -1, path);
        if (names.empty() && !has_users_attributes(group, path)) {
            check(H5Ldelete(file, path.c_str(), H5P_DEFAULT), path);
        } else if (datasets.contains(path + "/complete")) {
            // All that is left of this record is the user's, also where it is a copy of ours.
            write_text_attribute(group, kMembers, "");
        }
    }
}

bool holds_only(hid_t file, const std::string& path, const Paths& datasets) {
    if (!is_hard_link(file, path)) return false;
    const Handle object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    if (link_count(object) != 1) return false;
    if (datasets.contains(path)) {
        return std::ranges::all_of(attribute_names(object), [](const std::string& name) {
            return std::ranges::count(kDatasetAttributes, name) > 0;
        });
    }
    std::vector<std::string> names;
    return H5Iget_type(object) == H5I_GROUP && list_links(object, names) && !names.empty() &&
           !has_users_attributes(object, path) && std::ranges::all_of(names, [&](const std::string& name) {
               return holds_only(file, path + "/" + name, datasets);
           });
}

}  // namespace

bool is_all_own(hid_t file, const std::string& path, const Inventory& own) {
    return own.damaged.empty() && holds_only(file, path, {own.datasets.begin(), own.datasets.end()});
}

Inventory own_objects(hid_t file, const std::string& path) {
    Inventory found;
    collect(file, path, nullptr, true, found);
    return found;
}

void remove_own(const std::string& file_path, const std::vector<std::string>& paths) {
    Handle file = open_file(file_path, H5F_ACC_RDWR);
    Removals datasets, groups;
    for (const std::string& path : paths) {
        const Inventory own = own_objects(file, path);
        if (!own.damaged.empty()) check(-1, own.damaged.front());
        datasets.insert(own.datasets.begin(), own.datasets.end());
        for (std::string object : own.datasets)
            while (object.size() > path.size()) groups.insert(object = parent_of(object));
    }
    // A scale must outlive the datasets that are attached to it.
    for (const std::string& path : datasets) prepare_to_remove(file, path);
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

}  // namespace esr::inline store::hdf5
