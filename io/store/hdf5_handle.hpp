#pragma once

// The little that the store needs around HDF5's C interface. Include this from io/store's sources only.

#include <hdf5.h>

#include <mutex>
#include <utility>

#include "io/store/dataset.hpp"

namespace esr::hdf5 {

/// Most builds of HDF5 are not thread-safe, so every use holds this.
[[nodiscard]] inline std::unique_lock<std::recursive_mutex> lock() {
    static std::recursive_mutex mutex;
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

inline hid_t number_type(ElementType type) {
    switch (type) {
        case ElementType::uint8:
            return H5T_STD_U8LE;
        case ElementType::int32:
            return H5T_STD_I32LE;
        case ElementType::uint32:
            return H5T_STD_U32LE;
        case ElementType::float32:
            return H5T_IEEE_F32LE;
        default:
            return H5T_IEEE_F64LE;
    }
}

inline Handle text_type(std::size_t width) {
    Handle type(H5Tcopy(H5T_C_S1));
    H5Tset_size(type, width);
    H5Tset_cset(type, H5T_CSET_UTF8);
    if (width != H5T_VARIABLE) H5Tset_strpad(type, H5T_STR_NULLPAD);
    return type;
}

/// No locks, which a reader must not hold and many cluster file systems lack. The format is that of
/// HDF5 1.8 whatever the library, so that every tool opens the file.
inline Handle file_access() {
    Handle access(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_file_locking(access, false, true);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    return access;
}

}  // namespace esr::hdf5
