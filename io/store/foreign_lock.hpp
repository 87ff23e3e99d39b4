#pragma once

namespace esr::inline store {

/// A lock under which other code in the process calls the same HDF5 library. It must be recursive.
struct ForeignLock {
    void (*lock)() = nullptr;
    void (*unlock)() = nullptr;
};

/// From now on, esr calls HDF5 only under that lock too. Call this before any store is opened.
void share_hdf5(ForeignLock foreign);

}  // namespace esr::inline store
