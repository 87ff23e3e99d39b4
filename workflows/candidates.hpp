#pragma once

// What a reconstruction gives its user, whether in files or in memory.

#include <ostream>

#include "workflows/reconstruct.hpp"

namespace esr::workflows {

/// A sequence to order.
struct Candidate {
    int node = 0;
    std::string method;  ///< smp, altall, samples, joint or parsimony.
    std::string name;
    ScoredSequence sequence;
    std::string aligned;  ///< Without the columns of any 3Di states that follow the amino acids.
    LikelyMistakes likely;
    std::size_t doubtful_indels = 0;
};

/// Those of the chosen nodes, or else of every ancestor.
void for_each_candidate(const AncestralResults& results, const ReconstructOptions& options,
                        const std::function<void(const Candidate&)>& visit);

/// The nodes whose distributions are given: every ancestor whatever is chosen, and any chosen tip.
std::vector<int> distributed_nodes(const AncestralResults& results);

/// As tab-separated text: doubtful, indels and fragments; and where they were asked for, changes, joint,
/// robustness and sensitive. `open` is given those names.
void write_site_tables(const AncestralResults& results, const ReconstructOptions& options,
                       const std::function<std::ostream&(const std::string& name)>& open);

}  // namespace esr::workflows
