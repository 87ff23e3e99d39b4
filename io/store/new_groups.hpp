#pragma once

// The groups that an `Appender` makes anew. Include this from io/store's sources only, and hold `hdf5::lock`.

#include <optional>
#include <set>
#include <string>

#include "io/store/hdf5.hpp"
#include "io/store/writer.hpp"

namespace esr::inline store::hdf5 {

struct GroupPlan {
    std::set<std::string> renewed;  ///< The groups, beside the root, that the change alters or leads through.
    std::set<std::string> dropped;  ///< The links that it removes, with all that is under them.
};

/// Nothing if the change would have to alter more than groups that have one link each.
std::optional<GroupPlan> plan_new_groups(hid_t store, const Restructuring& change);

/// Whether users have stored references, which give an object by its address, and so would miss a new group.
bool has_users_references(hid_t store);

/// Makes the groups under a root of their own, and gives its address. `store` and `edited` are two openings
/// of one file. Attributes are read through the first: HDF5 puts new text into any heap that it has read.
std::uint64_t make_new_groups(hid_t store, hid_t edited, const GroupPlan& plan);

/// Throws unless each group of `edited`, which now has the new root, has the links and attributes it should.
void check_new_groups(hid_t store, hid_t edited, const GroupPlan& plan);

}  // namespace esr::inline store::hdf5
