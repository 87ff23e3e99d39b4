#pragma once

// The substitution model takes every letter outside its twenty as unknown. A sequence to order cannot.

#include <vector>

#include "engine/reconstruct/presence_likelihood.hpp"

namespace esr::inline reconstruct {

/// Selenocysteine `U`, pyrrolysine `O`, or `X` for a residue of which nothing is known.
struct OtherLetter {
    int column = 0;
    char letter = 'X';
    float probability = 1;  ///< Given a residue. The twenty share the rest.
};

/// By node, in the order of the columns.
std::vector<std::vector<OtherLetter>> other_letters(const Alignment& alignment, const Tree& tree);

/// A yes-or-no trait of the sequences, too rare for a fit, as a column of the gap model: yes is a residue.
/// This model expects it to change once on the tree.
GapModel trait_model(const Tree& tree);

/// By node, the probability of such a trait. A tip's is given the other tips.
std::vector<double> trait_probabilities(const Occupancies& trait, const Tree& tree);

/// Which sequences have this letter in the column, and which one of the twenty.
Occupancies letter_trait(const Alignment& alignment, int column, char letter);

/// As `occupancies`, but the `*` that closes a sequence is no residue.
Occupancies occupancies_before_stops(const Alignment& alignment);

/// The columns in which some sequences go on past a `*`.
std::vector<int> stop_columns(const Alignment& alignment, const Occupancies& tips);

}  // namespace esr::inline reconstruct
