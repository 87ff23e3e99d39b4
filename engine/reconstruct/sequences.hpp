#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/random.hpp"
#include "engine/reconstruct/indels.hpp"
#include "engine/reconstruct/marginal.hpp"
#include "engine/reconstruct/other_letters.hpp"

namespace esr::inline reconstruct {

/// How a node's sequences begin.
struct Start {
    bool methionine = false;  ///< They must begin with one,
    bool repeated = false;    ///< and may begin with more, as the node's relatives do.
    int added = kNone;        ///< The column, if any, in which the node has a residue only for that reason.
};

/// A letter and its probability, given a residue.
struct Call {
    char letter = '-';
    float probability = 0;
};

/// What another model, tree or alignment puts at a site: a residue, or `-`.
struct Dissent {
    int column = 0;
    char letter = '-';
};

/// All that is known of one node. `residues` is conditional on a residue being there.
struct NodeView {
    std::span<const Distribution> residues;
    std::span<const float> presence;
    std::span<const IndelEvent> events;
    std::span<const OtherLetter> others;
    Start start;
    std::span<const Dissent> dissent;  ///< In the order of the columns.

    [[nodiscard]] int columns() const { return static_cast<int>(residues.size()); }
    [[nodiscard]] bool has_residue(int column) const { return presence[column] >= 0.5F; }
    /// The twenty residues in their order, and then the column's other letter, if it has one.
    [[nodiscard]] std::array<Call, kStates + 1> calls(int column) const;
    /// The most probable letter, and the next. Ties go to the earlier one.
    [[nodiscard]] std::array<Call, 2> best_calls(int column) const;
};

/// One sequence for a node. Its statistics cover its residues, and not the chance that they are there. An `X`
/// counts as one mistake.
struct ScoredSequence {
    std::string aligned;
    int length = 0;
    double log_probability = 0;    ///< LnP, equation 6 of Sennett and Theobald.
    double expected_mistakes = 0;  ///< The length times one minus equation 8.
    /// Its first methionine was not reconstructed. `aligned` lacks it if no column has room for it.
    bool added_methionine = false;

    [[nodiscard]] double average_probability() const {
        return length == 0 ? 0 : 1 - expected_mistakes / length;
    }
    /// Without gaps.
    [[nodiscard]] std::string protein() const;
};

inline constexpr double kAltAllThreshold = 0.2;

/// Takes one letter for each column, and puts a gap where the node has no residue.
ScoredSequence score_sequence(const NodeView& node, std::string_view letters);

/// The single most probable sequence.
ScoredSequence most_probable(const NodeView& node);

/// The second residue wherever its probability is above the threshold, else any dissenting residue, and
/// elsewhere the first. Likewise the other side of each doubtful insertion or deletion.
ScoredSequence alt_all(const NodeView& node, double threshold = kAltAllThreshold);

struct Sampling {
    double threshold = 0;    ///< Only residues above it are drawn, and always the most probable.
    double temperature = 1;  ///< Draws follow p^(1/temperature): above 1 they are less probable.
};

/// Residues are drawn independently, and so are insertions and deletions, each as a whole.
std::vector<ScoredSequence> sample_sequences(const NodeView& node, const Sampling& sampling, int count,
                                             Random& random);

/// eLnP, equation 7, over the columns where the node has a residue.
double expected_log_probability(const NodeView& node);

/// From 0 at the least to 100 at the most; all 100 if they are equal.
std::vector<double> scaled_to_100(std::vector<double> values);

/// The most probable residue has less than 1 - threshold, is `X`, or meets dissent. That covers every change
/// of residue that AltAll makes.
bool residue_in_doubt(const NodeView& node, int column, double threshold = kAltAllThreshold);

/// Presence and absence both have more than the threshold.
bool presence_in_doubt(const NodeView& node, int column, double threshold = kAltAllThreshold);

/// The events of which both sides have more than the threshold.
std::vector<IndelEvent> doubtful_indels(const NodeView& node, double threshold = kAltAllThreshold);

/// The most probable ones, if it is there.
std::string residues_in(const NodeView& node, const IndelEvent& event);

/// The protein that the node would be with only this event called the other way.
ScoredSequence with_other_side(const NodeView& node, int event);

/// Each column's position in an aligned sequence, from 1 after `before` residues that it lacks. The second
/// column after its residue 45, where it has a gap, is `45+2`.
std::vector<std::string> reference_numbering(std::string_view aligned, int before = 0);

/// The same for the node's most probable protein.
std::vector<std::string> own_numbering(const NodeView& node);

std::string without_gaps(std::string aligned);

}  // namespace esr::inline reconstruct
