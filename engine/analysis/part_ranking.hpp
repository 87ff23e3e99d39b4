#pragma once

#include "engine/analysis/ranking.hpp"
#include "engine/analysis/run.hpp"

namespace esr::inline analysis {

/// The ranked models on one part's columns alone.
struct PartRanking {
    std::string name;
    Alphabet alphabet = Alphabet::protein;
    int columns = 0;
    Ranking ranking;            ///< Its models are given by their places in the run.
    std::vector<int> mistakes;  ///< In the order of the ranking.
};

/// For each set of columns that is a part under some model of the run, every model of `overall`.
std::vector<PartRanking> rank_by_part(const Run& run, const Ranking& overall, const ReadResults& read,
                                      Scheme scheme);

}  // namespace esr::inline analysis
