#pragma once

#include <algorithm>
#include <span>

#include "engine/likelihood/schedule.hpp"
#include "models/expansion.hpp"

// The passes in single precision for columns that have a few components each, out of many eigensystems.
//
// The passes of `kernel.hpp` spread one vector of 20 states over the registers, and need many such vectors
// under one matrix to keep the multipliers busy. Here each lane of a register has its own term, a column
// under a component, and its own matrix. No patterns are shared, but no lane waits and none is summed with
// another.
//
// The models are reversible, so U^-1 = U^T diag(pi), and one matrix serves both ways. For all the lanes it
// fits in the first-level cache.

namespace esr::inline likelihood::kernel {

/// The terms of a bundle, on this processor.
int lane_count();
inline constexpr int kMostLanes = 16;

/// The steps here serve nodes of up to so many children.
inline constexpr int kMostLaneDegree = 3;

/// Whether single precision is enough for all the columns, and no node has more children than that.
inline bool fits_lanes(const Schedule& schedule) {
    return std::ranges::all_of(schedule.components, &ColumnComponents::is_rough) &&
           std::ranges::all_of(schedule.steps,
                               [](const Step& step) { return step.degree <= kMostLaneDegree; });
}

// Each entry below stands for one float in each lane, side by side.

/// Where the parts of a bundle's eigensystems begin: U, pi and lambda r. The last is their size.
inline constexpr int kLaneFrequencies = kStates * kStates, kLaneSpeeds = kLaneFrequencies + kStates,
                     kLaneSystem = kLaneSpeeds + kStates;

/// The same for a node's record: its message, which at the root is x; the message's exponent; the power of
/// two by which this node scaled it; m; and U^-1 x.
inline constexpr int kLaneExponent = kStates, kLaneScale = kLaneExponent + 1, kLaneDecay = kLaneScale + 1,
                     kLaneCoordinates = kLaneDecay + kStates, kLaneRecord = kLaneCoordinates + kStates;

/// Terms that go through a pass together.
struct Bundle {
    const Schedule* schedule;
    const double* lengths;  ///< By node.
    const float* system;
    float fastest;        ///< The largest |lambda r|.
    const char* is_used;  ///< By node: whether some lane is not blank there.
    float* records;       ///< By node.
    int columns = 0;
    int first_lanes[kMostLanes]{};      ///< Of each column.
    const int* patterns[kMostLanes]{};  ///< Of each column, by node.
};

/// Where a pass down puts its results. A null pointer leaves that work out.
struct LaneSums {
    float* adjoints;                ///< 20 entries at each of `places`. Those of the root are given.
    const int* places;              ///< By node.
    float* by_length = nullptr;     ///< By node. Added to.
    float* by_log_rate = nullptr;   ///< Added to, along with `by_length`.
    float* tip_adjoints = nullptr;  ///< 20 entries for each node.
};

/// As for `Buffers`.
void pass_up(const Bundle& bundle, std::span<const int> nodes);
void pass_down(const Bundle& bundle, std::span<const int> nodes, const LaneSums& sums);

}  // namespace esr::inline likelihood::kernel
