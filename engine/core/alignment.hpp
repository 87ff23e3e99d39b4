#pragma once

#include <string>
#include <vector>

#include "models/alphabet.hpp"

namespace esr::inline core {

struct Cell {
    int sequence = 0;
    int column = 0;

    friend auto operator<=>(const Cell&, const Cell&) = default;  // NOLINT(modernize-use-nullptr)
};

/// Sequences in input order. Rows are upper-case ASCII of one length, with `-` for every kind of gap.
struct Alignment {
    std::vector<std::string> names;
    std::vector<std::string> rows;
    Alphabet alphabet = Alphabet::protein;
    /// By column, in a protein alignment that holds 3Di states too. Empty in any other.
    std::vector<std::uint8_t> is_3di;
    /// By column: the one that describes the same positions in the other alphabet, or -1. May be empty.
    std::vector<int> mates;

    [[nodiscard]] bool is_mixed() const { return !is_3di.empty(); }
    [[nodiscard]] Alphabet alphabet_of(int column) const {
        return is_mixed() && is_3di[column] != 0 ? Alphabet::three_di : alphabet;
    }
    [[nodiscard]] int mate(int column) const { return mates.empty() ? -1 : mates[column]; }
    [[nodiscard]] int sequences() const { return static_cast<int>(rows.size()); }
    [[nodiscard]] int columns() const { return rows.empty() ? 0 : static_cast<int>(rows.front().size()); }
    [[nodiscard]] StateSet states(int sequence, int column) const {
        return state_set(rows[sequence][column]);
    }
    /// The state of a scored residue, or -1 for a gap or an ambiguous character.
    [[nodiscard]] int state(int sequence, int column) const { return single_state(states(sequence, column)); }
};

}  // namespace esr::inline core
