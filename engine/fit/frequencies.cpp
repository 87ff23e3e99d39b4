#include "engine/fit/frequencies.hpp"

#include <algorithm>

#include "models/vectors.hpp"

namespace esr::inline fit {

bool is_absent(const std::string& row, const Partition& partition, int model) {
    if (partition.blocks.front().name.empty()) return false;
    for (int j = 0; j < std::ssize(row); ++j)
        if (partition.model_of(j) == model && state_set(row[j]) != kAnyState) return false;
    return true;
}

StateCounts count_states(const Alignment& alignment, const Partition* partition, int model) {
    std::array<double, 256> letters{};
    for (const std::string& row : alignment.rows) {
        if (partition != nullptr && is_absent(row, *partition, model)) continue;
        for (int j = 0; j < std::ssize(row); ++j)
            if (partition == nullptr || partition->model_of(j) == model)
                ++letters[static_cast<unsigned char>(row[j])];
    }
    StateCounts counts;
    for (int letter = 0; letter < 256; ++letter) {
        if (letters[letter] > 0) counts[state_set(static_cast<char>(letter))] += letters[letter];
    }
    return counts;
}

StateVector counted_frequencies(const StateCounts& counts, FrequencyMode mode) {
    // RAxML-NG skips unknown cells, and shares B, Z and J equally: one pass from equal frequencies.
    const bool residues_only = mode == FrequencyMode::counted_residues;
    const int passes = residues_only ? 1 : 8;
    constexpr double kFloor = 1e-6;
    StateVector frequencies;
    frequencies.fill(1.0 / kStates);
    for (int pass = 0; pass < passes; ++pass) {
        StateVector expected{};
        for (const auto& [set, count] : counts) {
            if (residues_only && set == kAnyState) continue;
            StateVector shares{};
            for (int a = 0; a < kStates; ++a) shares[a] = ((set >> a) & 1U) != 0 ? frequencies[a] : 0;
            shares = normalised(shares, 1.0 / kStates);
            for (int a = 0; a < kStates; ++a) expected[a] += count * shares[a];
        }
        frequencies = normalised(expected, 1.0 / kStates);
    }
    for (double& frequency : frequencies) frequency = std::max(frequency, kFloor);
    return normalised(frequencies);
}

}  // namespace esr::inline fit
