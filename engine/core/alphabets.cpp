#include "engine/core/alphabets.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/tree.hpp"
#include "models/library.hpp"
#include "models/vectors.hpp"

namespace esr::inline core {

double log_odds_of_3di(const Alignment& alignment, std::span<const int> columns) {
    StateVector counts{};
    for (int row = 0; row < alignment.sequences(); ++row) {
        for (const int column : columns)
            if (const int state = alignment.state(row, column); state != kNone) ++counts[state];
    }
    const StateVector shares = normalised(counts, 1.0 / kStates);
    const StateVector states = find_matrix("Q.3Di.AF").value().frequencies;
    const StateVector residues = find_matrix("LG").value().frequencies;
    double odds = 0;
    for (int a = 0; a < kStates; ++a) odds += shares[a] * std::log(states[a] / residues[a]);
    return odds;
}

bool have_same_positions(const Alignment& alignment, std::span<const int> first,
                         std::span<const int> second) {
    // A structure may lack a few residues.
    constexpr double kMostUnpaired = 0.1;

    if (first.size() != second.size()) return false;
    double paired = 0, unpaired = 0;
    for (const std::string& row : alignment.rows) {
        const auto has_letter = [&](int column) { return row[column] != '-' && row[column] != '?'; };
        if (std::ranges::none_of(first, has_letter) || std::ranges::none_of(second, has_letter)) continue;
        for (std::size_t k = 0; k < first.size(); ++k) {
            paired += has_letter(first[k]) && has_letter(second[k]) ? 1 : 0;
            unpaired += has_letter(first[k]) != has_letter(second[k]) ? 1 : 0;
        }
    }
    return unpaired < kMostUnpaired * (paired + unpaired);
}

std::vector<int> find_mates(const Alignment& alignment, const std::vector<std::vector<int>>& parts) {
    std::vector<int> mates(alignment.columns(), kNone);
    const auto pair = [&](const std::vector<int>& residues, const std::vector<int>& states) {
        if (alignment.is_3di[residues.front()] != 0 || alignment.is_3di[states.front()] == 0 ||
            mates[residues.front()] != kNone || mates[states.front()] != kNone ||
            !have_same_positions(alignment, residues, states))
            return;
        for (std::size_t k = 0; k < states.size(); ++k) {
            mates[residues[k]] = states[k];
            mates[states[k]] = residues[k];
        }
    };
    const auto all_with = [&](int is_3di) {
        return indices_where(alignment.columns(),
                             [&](int column) { return alignment.is_3di[column] == is_3di; });
    };
    pair(all_with(0), all_with(1));
    for (const std::vector<int>& states : parts)
        for (const std::vector<int>& residues : parts) pair(residues, states);
    if (std::ranges::count(mates, kNone) == alignment.columns()) mates.clear();
    return mates;
}

}  // namespace esr::inline core
