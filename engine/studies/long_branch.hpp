#pragma once

// The study of Mar, Harlow and Ragan (2005): evolve families down trees with long branches, infer their trees
// by maximum likelihood and by sampling, and compare those with the truth.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/search/search.hpp"
#include "engine/search/spr_distance.hpp"
#include "engine/studies/long_branch_trees.hpp"
#include "engine/tasks/executor.hpp"
#include "engine/tasks/record.hpp"
#include "models/model.hpp"

namespace esr::inline studies {

/// `ml` is the search's tree, and the others are greedy consensus trees. The last three are Bayesian: with
/// one rate and uniform lengths, and with the fitted rates and uniform or exponential lengths.
enum class TreeMethod : std::uint8_t { ml, bootstrap, one_rate, uniform, exponential };
inline constexpr std::array<std::string_view, 5> kTreeMethodNames{"ml", "bootstrap", "bayes-one-rate",
                                                                  "bayes-uniform", "bayes-exponential"};

constexpr bool is_bayesian(TreeMethod method) { return method >= TreeMethod::one_rate; }

/// The upper end of the uniform prior on lengths.
inline constexpr double kLongestUniform = 10;
/// Just within that. The paper shrinks a tree whose long branches would leave the prior, and does not say to
/// what.
inline constexpr double kLongestTrueLength = 0.99 * kLongestUniform;

/// One cell of the grid.
struct LongBranchCell {
    LongBranchTree truth;  ///< Already lengthened.
    Model model;           ///< Of the data.
    double ratio = 1;
    /// Of the exponential prior on lengths. With 0, its mean is that of the replicate's fitted lengths.
    double exponential_rate = 0;
    /// The cells of a series differ only in the ratio. It is their name in tables.
    std::string series;
    bool parted = false;  ///< From `with_long_branches_apart`.
};

struct TreeInference {
    Model model;  ///< Its free values are fitted to each replicate, and the other methods hold them.
    std::vector<TreeMethod> methods;
    int starts = SearchSettings().starts;
    int bootstraps = 10;
    int runs = 2;
    int samples = 100;  ///< In each run, one a generation.
};

struct LongBranchStudy {
    std::vector<LongBranchCell> cells;
    TreeInference inference;
    int columns = 0;
    std::vector<std::string> gaps;  ///< Rows whose gaps each family gets, or none.
    std::uint64_t seed = 1;
};

/// One method's tree against the truth. Supports are from 0 to 1, and NaN for `ml`.
struct TreeScore {
    int robinson_foulds = 0;
    SprDistance spr;
    bool in_place = false;     ///< Every long branch is.
    bool attracted = false;    ///< It joins two long branches that the truth does not.
    double true_support = 0;   ///< The mean over the true inner branches.
    double false_support = 0;  ///< The highest of any other split.
    double asdsf = 0;          ///< NaN without two runs of chains.
};

/// By method, in the study's order.
using ReplicateScores = std::vector<TreeScore>;

/// `found` is resolved, and `support` may be empty.
TreeScore score_tree(const LongBranchTree& truth, const Tree& found, const Splits& support);

/// By cell, and then by replicate.
std::vector<std::vector<ReplicateScores>> run_replicates(
    Executor& executor, const LongBranchStudy& study, int replicates,
    const OpenRecord<ReplicateScores>& open = unsaved_record<ReplicateScores>);

}  // namespace esr::inline studies
