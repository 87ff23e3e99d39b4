#pragma once

#include "engine/studies/long_branch_summary.hpp"
#include "workflows/inputs.hpp"

namespace esr::workflows {

/// The paper's model of the data, with JTT.
inline constexpr const char* kLongBranchModel = "JTT+G8{0.5}";

/// What is left empty takes the paper's value, or for a tree of the user's the second one named.
struct LongBranchOptions {
    Output output;
    std::vector<double> ratios;       ///< 5 to 70, or 1.
    std::vector<TreeMethod> methods;  ///< All, or `ml`.
    std::optional<int> columns;       ///< 1,000, or the alignment's, or 300.
    std::string refit;                ///< JTT+G8, or the data's model with its rates estimated.
    ModelOptions refit_options;
    int replicates = 50;
    /// As in `TreeInference`.
    int starts = TreeInference().starts, bootstraps = TreeInference().bootstraps;
    int runs = TreeInference().runs, samples = TreeInference().samples;

    std::uint64_t seed = 1;

    /// For the paper's tree alone.
    std::vector<std::string> matrices;  ///< JTT, mtMAM or both.
    std::vector<int> long_counts;       ///< 1, 2 or both.

    /// For the user's tree alone: tips or named nodes. By default the two longest branches are the long ones.
    std::vector<std::string> long_names;
};

/// The study of Mar, Harlow and Ragan.
LongBranchResults study_long_branches(const Context& context, const LongBranchOptions& options);

/// The same on a tree and a model as from `read_process`.
LongBranchResults study_long_branches(const Context& context, const Inputs& process,
                                      const LongBranchOptions& options);

}  // namespace esr::workflows
