#include "io/store/hdf5.hpp"

#include <set>

#include "io/store/foreign_lock.hpp"

namespace esr::inline store {
namespace {

std::mutex library_mutex;
thread_local int lock_depth = 0;
ForeignLock foreign_lock;

}  // namespace

void share_hdf5(ForeignLock foreign) { foreign_lock = foreign; }

}  // namespace esr::inline store

namespace esr::inline store::hdf5 {

// The foreign lock comes first, since whoever holds it may call esr.
void Mutex::lock() {
    if (lock_depth++ > 0) return;
    if (foreign_lock.lock != nullptr) foreign_lock.lock();
    library_mutex.lock();
}

void Mutex::unlock() {
    if (--lock_depth > 0) return;
    library_mutex.unlock();
    if (foreign_lock.unlock != nullptr) foreign_lock.unlock();
}

H5FD_class_t plain_driver() {
    const Handle access(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_fapl_sec2(access);
    // Only an open file shows its driver's table of functions.
    H5FD_t* file = H5FDopen("/dev/null", H5F_ACC_RDONLY, access, HADDR_UNDEF);
    check(file != nullptr ? 0 : -1, "/dev/null");
    H5FD_class_t driver = *file->cls;
    H5FDclose(file);
    driver.terminate = nullptr;
    driver.cmp = nullptr;
    driver.lock = nullptr;
    driver.unlock = nullptr;
    return driver;
}

Handle file_access() {
    static const hid_t kDriver = [] {
        const H5FD_class_t driver = plain_driver();
        return H5FDregister(&driver);
    }();
    Handle access(H5Pcreate(H5P_FILE_ACCESS));
    check(H5Pset_driver(access, kDriver, nullptr), "HDF5's driver");
    H5Pset_file_locking(access, false, true);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST);
    return access;
}

Handle open_file(const std::string& path, unsigned mode) {
    Handle file(H5Fopen(path.c_str(), mode, file_access()));
    check(file, path);
    return file;
}

Handle creation_properties(hid_t kind) {
    Handle properties(H5Pcreate(kind));
    H5Pset_obj_track_times(properties, false);
    return properties;
}

Handle utf8_names() {
    Handle properties(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_char_encoding(properties, H5T_CSET_UTF8);
    return properties;
}

Handle group_properties(bool keeps_order) {
    Handle properties = creation_properties(H5P_GROUP_CREATE);
    if (keeps_order) H5Pset_link_creation_order(properties, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    return properties;
}

bool keeps_creation_order(hid_t group) {
    unsigned tracked = 0;
    H5Pget_link_creation_order(Handle(H5Gget_create_plist(group)), &tracked);
    return tracked != 0;
}

Handle make_group(hid_t parent, const std::string& path) {
    Handle group(H5Gcreate2(parent, path.c_str(), utf8_names(), group_properties(true), H5P_DEFAULT));
    check(group, path);
    return group;
}

bool is_hard_link(hid_t parent, const std::string& path) {
    H5L_info_t link{};
    return H5Lget_info(parent, path.c_str(), &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_HARD;
}

std::optional<std::string> read_text_attribute(hid_t attribute) {
    char* text = nullptr;
    if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1 ||
        H5Aread(attribute, text_type(H5T_VARIABLE), static_cast<void*>(&text)) < 0) {
        return std::nullopt;
    }
    std::string value = text == nullptr ? "" : text;
    H5free_memory(text);
    return value;
}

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

bool list_links(hid_t group, std::vector<std::string>& names) {
    using Links = std::set<std::pair<std::int64_t, std::string>>;
    const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* links) -> herr_t {
        static_cast<Links*>(links)->emplace(link->corder_valid ? link->corder : 0, name);
        return 0;
    };
    // Asked for any order but its own, HDF5 1.10 frees stray pointers when it meets a damaged group.
    Links links;
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &links) < 0) return false;
    for (const auto& [order, name] : links) names.push_back(name);
    return true;
}

std::uint64_t address_of(hid_t object) {
    hobj_ref_t address = 0;
    check(H5Rcreate(&address, object, ".", H5R_OBJECT, -1), "an object's address");
    return address;
}

unsigned link_count(hid_t object) {
    H5O_info_t info{};
#if H5_VERSION_GE(1, 12, 0)
    H5Oget_info(object, &info, H5O_INFO_BASIC);
#else
    H5Oget_info2(object, &info, H5O_INFO_BASIC);
#endif
    return info.rc;
}

}  // namespace esr::inline store::hdf5
