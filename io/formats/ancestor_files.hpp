#pragma once

// The files of `esr asr`. Columns count from 1.

#include <ostream>
#include <span>
#include <string>

#include "engine/analysis/likely_mistakes.hpp"
#include "engine/reconstruct/changes.hpp"
#include "engine/reconstruct/joint.hpp"

namespace esr::inline formats {

/// A node's name as a FASTA header can hold it: on one line, and without blanks around it.
std::string header_name(std::string name);

/// A FASTA header: the name, the candidate's statistics, and the number of its node's doubtful events.
std::string candidate_header(const std::string& name, const ScoredSequence& candidate,
                             const LikelyMistakes& likely, std::size_t doubtful_indels);

/// The probability of a residue, for each node and column.
void write_presence(std::ostream& out, const Ancestors& ancestors, std::span<const int> nodes);

/// The sites whose residue or presence is in doubt, numbered by the node itself and by an aligned reference.
void write_doubtful_sites(std::ostream& out, const Ancestors& ancestors, std::span<const int> nodes,
                          const std::string& reference, double threshold);

/// The doubtful insertions and deletions, each as one event.
void write_indels(std::ostream& out, const Ancestors& ancestors, std::span<const int> nodes,
                  const std::string& reference, double threshold);

void write_fragments(std::ostream& out, const Alignment& alignment, std::span<const Fragment> fragments);

void write_changes(std::ostream& out, const Tree& tree, std::span<const Change> changes,
                   const std::string& reference);

/// For each column, the probability of its joint history, and whether that is proven the best.
void write_joint_columns(std::ostream& out, const JointReconstruction& joint);

/// NEXUS for FigTree, with each node's expected LnP as it is and scaled from 0 to 100.
void write_annotated_tree(std::ostream& out, const Ancestors& ancestors);

}  // namespace esr::inline formats
