#include "io/store/new_groups.hpp"

#include <hdf5_hl.h>

#include <algorithm>

#include "io/store/ownership.hpp"

namespace esr::inline store::hdf5 {
namespace {

using Addresses = std::set<std::uint64_t>;

/// The root's path is empty here.
Handle open_object(hid_t file, const std::string& path) {
    Handle object(H5Oopen(file, path.empty() ? "/" : path.c_str(), H5P_DEFAULT));
    check(object, path);
    return object;
}

std::vector<std::string> links_of(hid_t group, const std::string& path) {
    std::vector<std::string> names;
    check(list_links(group, names) ? 0 : -1, path);
    return names;
}

/// Where `attribute_names` passes over damage, this throws.
std::vector<std::string> all_attributes(hid_t object, const std::string& path) {
    const auto pass = [](hid_t, const char*, const H5A_info_t*, void*) -> herr_t { return 0; };
    check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, pass, nullptr), path);
    std::vector<std::string> names = attribute_names(object);
    std::ranges::sort(names);
    return names;
}

/// Adds the groups above a path, as far as they exist and stay. False if one cannot be renewed.
bool renew_parents(hid_t store, const std::string& path, GroupPlan& plan) {
    for (std::size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
        const std::string above = path.substr(0, end);
        if (plan.dropped.contains(above)) return true;
        if (plan.renewed.contains(above)) continue;
        const htri_t exists = H5Lexists(store, above.c_str(), H5P_DEFAULT);
        check(exists, above);
        if (exists == 0) return true;
        if (!is_hard_link(store, above)) return false;
        const Handle group = open_object(store, above);
        if (H5Iget_type(group) != H5I_GROUP || link_count(group) != 1) return false;
        plan.renewed.insert(above);
    }
    return true;
}

bool has_scales_only_among(hid_t dataset, const Addresses& scales) {
    const auto is_outside = [](hid_t, unsigned, hid_t scale, void* among) -> herr_t {
        hobj_ref_t address = 0;
        H5Rcreate(&address, scale, ".", H5R_OBJECT, -1);
        return static_cast<const Addresses*>(among)->contains(address) ? 0 : 1;
    };
    if (H5Aexists(dataset, "DIMENSION_LIST") == 0) return true;
    const int rank = H5Sget_simple_extent_ndims(Handle(H5Dget_space(dataset)));
    for (int axis = 0; axis < rank; ++axis)
        if (H5DSiterate_scales(dataset, axis, nullptr, is_outside, const_cast<Addresses*>(&scales)) != 0)
            return false;
    return true;
}

bool takes_its_scales_along(hid_t store, const std::vector<std::string>& removed) {
    Addresses addresses;
    for (const std::string& path : removed) addresses.insert(address_of(open_object(store, path)));
    return std::ranges::all_of(removed, [&](const std::string& path) {
        return has_scales_only_among(open_object(store, path), addresses);
    });
}

bool brings_its_scales(const Datasets& added) {
    std::set<std::string> paths{""};
    for (const Dataset& dataset : added) paths.insert(dataset.path);
    return std::ranges::all_of(added, [&](const Dataset& dataset) {
        return std::ranges::all_of(dataset.axes,
                                   [&](const Axis& axis) { return paths.contains(axis.scale); });
    });
}

bool is_reference(hid_t type) { return H5Tdetect_class(type, H5T_REFERENCE) > 0; }

bool holds_references(hid_t object, Addresses& seen) {
    if (object < 0 || !seen.insert(address_of(object)).second) return false;
    for (const std::string& name : attribute_names(object)) {
        if (name == "DIMENSION_LIST" || name == "REFERENCE_LIST") continue;  // Both lead to datasets.
        if (is_reference(Handle(H5Aget_type(Handle(H5Aopen(object, name.c_str(), H5P_DEFAULT))))))
            return true;
    }
    if (H5Iget_type(object) == H5I_DATASET) return is_reference(Handle(H5Dget_type(object)));
    std::vector<std::string> names;
    if (H5Iget_type(object) == H5I_GROUP) list_links(object, names);
    return std::ranges::any_of(names, [&](const std::string& name) {
        return is_hard_link(object, name) &&
               holds_references(Handle(H5Oopen(object, name.c_str(), H5P_DEFAULT)), seen);
    });
}

std::vector<std::string> kept_links(hid_t group, const std::string& path, const GroupPlan& plan) {
    std::vector<std::string> names = links_of(group, path);
    std::erase_if(names, [&](const std::string& name) { return plan.dropped.contains(path + "/" + name); });
    return names;
}

/// Gives the new group, which nothing links to yet.
Handle renew(hid_t store, hid_t edited, const std::string& path, const GroupPlan& plan) {
    const Handle old = open_object(store, path), links = open_object(edited, path);
    Handle made(H5Gcreate_anon(edited, group_properties(keeps_creation_order(old)), H5P_DEFAULT));
    check(made, path);
    for (const std::string& name : all_attributes(old, path)) copy_attribute(old, name, made, name);
    const std::string inside = path + "/";
    for (const std::string& name : kept_links(old, path, plan)) {
        const std::string inner = inside + name;
        check(plan.renewed.contains(inner)
                  ? H5Olink(renew(store, edited, inner, plan), made, name.c_str(), utf8_names(), H5P_DEFAULT)
                  : H5Lcopy(links, name.c_str(), made, name.c_str(), utf8_names(), H5P_DEFAULT),
              inner);
    }
    return made;
}

void check_group(hid_t store, hid_t edited, const std::string& path, const GroupPlan& plan) {
    const Handle old = open_object(store, path), made = open_object(edited, path);
    const bool whole = address_of(made) != address_of(old) &&
                       links_of(made, path) == kept_links(old, path, plan) &&
                       all_attributes(made, path) == all_attributes(old, path);
    check(whole ? 0 : -1, path);
}

}  // namespace

std::optional<GroupPlan> plan_new_groups(hid_t store, const Restructuring& change) {
    if (!brings_its_scales(change.add) || link_count(open_object(store, "")) != 1) return std::nullopt;
    GroupPlan plan;
    std::vector<std::string> removed;
    // A group sorts before what it holds.
    for (const std::string& path : std::set(change.remove.begin(), change.remove.end())) {
        const Inventory own = own_objects(store, path);
        if (own.datasets.empty() && own.damaged.empty()) continue;
        if (!is_all_own(store, path, own) || !renew_parents(store, path, plan)) return std::nullopt;
        plan.dropped.insert(path);
        removed.insert(removed.end(), own.datasets.begin(), own.datasets.end());
    }
    if (!takes_its_scales_along(store, removed)) return std::nullopt;
    for (const Dataset& dataset : change.add)
        if (!renew_parents(store, dataset.path, plan)) return std::nullopt;
    for (const Attribute& attribute : change.attributes)
        if (attribute.object != "/" && !renew_parents(store, attribute.object + "/", plan))
            return std::nullopt;
    return plan;
}

bool has_users_references(hid_t store) {
    Addresses seen;
    return holds_references(open_object(store, ""), seen);
}

std::uint64_t make_new_groups(hid_t store, hid_t edited, const GroupPlan& plan) {
    const Handle root = renew(store, edited, "", plan);
    // The superblock counts as a link.
    check(H5Oincr_refcount(root), "/");
    return address_of(root);
}

void check_new_groups(hid_t store, hid_t edited, const GroupPlan& plan) {
    check_group(store, edited, "", plan);
    for (const std::string& path : plan.renewed) check_group(store, edited, path, plan);
}

}  // namespace esr::inline store::hdf5
