#include "io/formats/annotation.hpp"

#include <algorithm>
#include <array>

#include "io/formats/names.hpp"
#include "io/formats/text.hpp"

namespace esr {

bool is_annotation_name(std::string_view header) {
    // Whole names only: ss_1 or AA_HUMAN may well be proteins.
    constexpr auto kNames = std::to_array<std::string_view>(
        {"SS_PRED",       "SS_CONF",       "SS_DSSP",       "SA_DSSP",  "AA_DSSP",  "AA_PRED",  // HH-suite
         "SS_CONS",       "SA_CONS",       "PP_CONS",       "SEQ_CONS",  // Pfam and HMMER
         "CONSERVATION:", "CONSENSUS_AA:", "CONSENSUS_SS:",              // PROMALS
         "JNETPRED",      "JNETCONF",      "JNETHMM",       "JNETPSSM", "JNETSOL0", "JNETSOL5", "JNETSOL25"});
    const std::string word = upper(first_word(header.substr(0, 64)));
    return word.starts_with("#=G") || std::ranges::find(kNames, word) != kNames.end();
}

bool looks_like_structure(std::string_view residues) {
    constexpr std::size_t kEnoughLetters = 30;
    std::size_t letters = 0;
    std::size_t three_states = 0;
    for (const char c : residues) {
        const char letter = upper(c);
        if (!is_letter(c) || letter == 'X') continue;
        // DSSP's classes, with C or L for a loop.
        if (!contains("HECLGITSB", {&letter, 1})) return false;
        ++letters;
        three_states += contains("HECL", {&letter, 1}) ? 1 : 0;
    }
    return letters >= kEnoughLetters && 2 * three_states > letters;
}

std::optional<int> find_consensus(const Alignment& alignment) {
    std::optional<int> found;
    for (int row = 0; row < alignment.sequences(); ++row) {
        std::string word = upper(first_word(alignment.names[row]));
        word.resize(
            std::min(word.size(), word.find('/')));  // Jalview's Consensus/1-80, MView's consensus/90%
        // HH-suite names it after the family, and puts it first.
        const bool is_named = word == "CONSENSUS" || word == "MAJORITY" || word.ends_with("_CONSENSUS");
        if (!is_named) continue;
        // Several such names are samples, each the consensus of its own reads.
        if (found || (word.ends_with("_CONSENSUS") && row > 0)) return std::nullopt;
        found = row;
    }
    return found;
}

}  // namespace esr
