#pragma once

// Limits on input, far above real use. docs/input.md states them.

#include <cstddef>

namespace esr::inline formats {

inline constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;  ///< After decompression.
inline constexpr std::size_t kMaxModelFileBytes = std::size_t{64} << 20;
inline constexpr std::size_t kMaxLineBytes = std::size_t{64} << 20;
/// Past the first `kFreelyExpandedBytes`. Gzip reaches 1,000 only on text that repeats endlessly.
inline constexpr std::size_t kMaxExpansion = 400;
inline constexpr std::size_t kFreelyExpandedBytes = std::size_t{32} << 20;
inline constexpr int kMaxSequences = 500'000;
inline constexpr int kMaxColumns = 10'000'000;
inline constexpr int kMaxNameBytes = 10'000;
inline constexpr int kMaxHeaderBytes = 1'000'000;  ///< A name with its description.
inline constexpr int kMaxTreeNodes = 2 * kMaxSequences;
inline constexpr int kMaxTreeDepth = 200'000;
inline constexpr int kMaxRateCategories = 256;
inline constexpr int kMaxProfiles = 4096;
inline constexpr int kMaxParts = 10'000;

}  // namespace esr::inline formats
