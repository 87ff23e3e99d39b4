#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/reconstruct/ancestors.hpp"

namespace esr::inline reconstruct {

struct NodePair {
    int from = 0, to = 0;

    bool operator==(const NodePair&) const = default;
};

enum class ChangeKind : std::uint8_t { substitution, insertion, deletion };

/// A difference between two nodes' most probable sequences. A tip has its observed one.
struct Change {
    NodePair nodes;
    ChangeKind kind = ChangeKind::substitution;
    int first_column = 0, last_column = 0;
    std::string before, after;  ///< The residues. An insertion has none before, and a deletion none after.
    /// That the two nodes differ in just this way. For a substitution it is given that both have a residue.
    double probability = 0;
    double any_change = 0;  ///< That they differ there at all.
};

/// What changes are found between. It has `?` where it is not known whether a tip has a residue.
std::string aligned_sequence(const Alignment& alignment, const Ancestors& ancestors, int node);

/// In the order of the pairs, and then of the columns. Unknown residues and missing ends are no changes.
std::vector<Change> find_changes(Executor& executor, const Alignment& alignment, const Ancestors& ancestors,
                                 const Partition& partition, std::span<const NodePair> pairs);

/// Such as `Q102R`, `45_47delKLM` or `45+1_45+2insGS`. `numbers` has each column's, as in
/// `reference_numbering`.
std::string change_name(const Change& change, const std::vector<std::string>& numbers);

}  // namespace esr::inline reconstruct
