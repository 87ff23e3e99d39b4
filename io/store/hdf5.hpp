#pragma once

// The little that the store needs around HDF5's C interface. Include this from io/store's sources only, and
// hold `hdf5::lock`. Failures throw `std::system_error`.

#include <hdf5.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "io/store/dataset.hpp"

namespace esr::inline store::hdf5 {

/// The library's one mutex, which is recursive, together with any `ForeignLock`.
struct Mutex {
    static void lock();
    static void unlock();
};

/// Most builds of HDF5 are not thread-safe, so every use holds this.
[[nodiscard]] inline std::unique_lock<Mutex> lock() {
    static Mutex mutex;
    std::unique_lock held(mutex);
    // After a failed write, HDF5's own handler would crash at exit while trying it again.
    [[maybe_unused]] static const herr_t once = H5dont_atexit();
    // We report failures ourselves. A thread-safe build keeps this setting for each thread.
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    return held;
}

/// Owns any identifier. A negative one is HDF5's failure, which any call that gets it passes on.
class Handle {
public:
    explicit Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
    Handle(Handle&& other) noexcept : id_(other.release()) {}
    Handle& operator=(Handle&& other) noexcept {
        std::swap(id_, other.id_);
        return *this;
    }
    ~Handle() {
        if (id_ >= 0) H5Idec_ref(id_);
    }

    operator hid_t() const { return id_; }
    hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

private:
    hid_t id_;
};

/// Throws `std::system_error` for a failed call, with the system's cause where it left one.
inline void check(hid_t status, const std::string& object) {
    if (status < 0) throw std::system_error(errno != 0 ? errno : EIO, std::generic_category(), object);
    errno = 0;
}

/// For any type but text.
inline hid_t number_type(ElementType type) {
    const std::array types{H5T_STD_U8LE, H5T_STD_I32LE, H5T_STD_U32LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE};
    return types.at(static_cast<int>(type));
}

inline Handle text_type(std::size_t width) {
    Handle type(H5Tcopy(H5T_C_S1));
    H5Tset_size(type, width);
    H5Tset_cset(type, H5T_CSET_UTF8);
    if (width != H5T_VARIABLE) H5Tset_strpad(type, H5T_STR_NULLPAD);
    return type;
}

inline void write_attribute(hid_t object, const std::string& name, hid_t type, const void* value) {
    if (H5Aexists(object, name.c_str()) > 0) check(H5Adelete(object, name.c_str()), name);
    const Handle attribute(
        H5Acreate2(object, name.c_str(), type, Handle(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
    check(H5Awrite(attribute, type, value), name);
}

inline void write_text_attribute(hid_t object, const std::string& name, const std::string& value) {
    const char* text = value.c_str();
    write_attribute(object, name, text_type(H5T_VARIABLE), static_cast<const void*>(&text));
}

/// Nothing if the attribute is not open, or is not one text.
std::optional<std::string> read_text_attribute(hid_t attribute);

/// HDF5's driver for plain files, but without locks, and each opening of a file stands alone. Otherwise a
/// second one would see the structure that the first has cached.
H5FD_class_t plain_driver();

/// No locks, which a reader must not hold and many cluster file systems lack. HDF5 writes each object in the
/// oldest format from 1.8 on that can hold it, so every tool opens our files. One that another tool has
/// rewritten in a later format opens too.
Handle file_access();

/// `mode` is H5F_ACC_RDONLY or H5F_ACC_RDWR.
Handle open_file(const std::string& path, unsigned mode);

/// Without times in them, two stores of one run differ only in their command lines.
Handle creation_properties(hid_t kind);

/// The properties of a new link.
Handle utf8_names();

/// The properties of a new group.
Handle group_properties(bool keeps_order);

bool keeps_creation_order(hid_t group);

/// A group that keeps the order in which its links were made.
Handle make_group(hid_t parent, const std::string& path);

bool is_hard_link(hid_t parent, const std::string& path);

/// Those that can be read.
std::vector<std::string> attribute_names(hid_t object);

void copy_attribute(hid_t from, const std::string& name, hid_t to, const std::string& new_name);

/// The names in a group, in the order of their creation where that is known. False if it cannot be listed.
bool list_links(hid_t group, std::vector<std::string>& names);

/// Where an object's header lies.
std::uint64_t address_of(hid_t object);

/// How many hard links lead to an object.
unsigned link_count(hid_t object);

}  // namespace esr::inline store::hdf5
