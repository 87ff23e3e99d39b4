#include "engine/reconstruct/other_letters.hpp"

#include <algorithm>

#include "models/vectors.hpp"

namespace esr::inline reconstruct {
namespace {

bool is_informative(char letter) { return state_set(letter) != kAnyState; }

std::string column_letters(const Alignment& alignment, int column) {
    std::string letters;
    for (const std::string& row : alignment.rows) letters += row[column];
    return letters;
}

bool holds(const Occupancies& trait, Occupancy state) {
    return std::ranges::any_of(trait,
                               [&](const std::vector<Occupancy>& row) { return row.front() == state; });
}

}  // namespace

GapModel trait_model(const Tree& tree) {
    return {.residue_frequency = 0.5, .rate = 2 / std::max(1.0, total_length(tree))};
}

std::vector<double> trait_probabilities(const Occupancies& trait, const Tree& tree) {
    std::vector<double> uniform(tree.size(), holds(trait, Occupancy::residue) ? 1 : 0);
    if (!holds(trait, Occupancy::residue) || !holds(trait, Occupancy::gap)) return uniform;
    PresenceLikelihood likelihood(trait, tree);
    likelihood.evaluate(trait_model(tree));
    return likelihood.presence(0);
}

Occupancies letter_trait(const Alignment& alignment, int column, char letter) {
    Occupancies trait;
    for (const char own : column_letters(alignment, column))
        trait.push_back({own == letter         ? Occupancy::residue
                         : is_informative(own) ? Occupancy::gap
                                               : Occupancy::unknown});
    return trait;
}

std::vector<std::vector<OtherLetter>> other_letters(const Alignment& alignment, const Tree& tree) {
    std::vector<std::vector<OtherLetter>> result(tree.size());
    for (int column = 0; column < alignment.columns(); ++column) {
        const std::string letters = column_letters(alignment, column);
        if (letters.find_first_not_of("-?") == std::string::npos) continue;
        const char rare = std::ranges::count(letters, 'O') > std::ranges::count(letters, 'U') ? 'O' : 'U';
        if (alignment.alphabet == Alphabet::protein && letters.find(rare) != std::string::npos) {
            const std::vector<double> chances =
                trait_probabilities(letter_trait(alignment, column, rare), tree);
            for (int node = 0; node < tree.size(); ++node)
                result[node].push_back({column, rare, static_cast<float>(chances[node])});
            continue;
        }
        const auto informative = std::ranges::count_if(letters, is_informative);
        for (int node = 0; node < tree.size() && informative <= 1; ++node) {
            // A tip is reconstructed without its own residue.
            if (informative == 0 || (tree.is_tip(node) && is_informative(letters[tree.sequence[node]])))
                result[node].push_back({column});
        }
    }
    return result;
}

Occupancies occupancies_before_stops(const Alignment& alignment) {
    Alignment closed = alignment;
    for (std::string& row : closed.rows) {
        const auto end = static_cast<std::ptrdiff_t>(row.find_last_not_of("-?*") + 1);
        std::replace(row.begin() + end, row.end(), '*', '-');
    }
    return occupancies(closed);
}

std::vector<int> stop_columns(const Alignment& alignment, const Occupancies& tips) {
    const std::vector<int> rows = counting(alignment.sequences());
    return indices_where(alignment.columns(), [&](int column) {
        return std::ranges::any_of(rows, [&](int row) {
            return alignment.rows[row][column] == '*' && tips[row][column] == Occupancy::residue;
        });
    });
}

}  // namespace esr::inline reconstruct
