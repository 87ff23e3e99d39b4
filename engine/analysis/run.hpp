#pragma once

#include <optional>

#include "engine/analysis/statistics.hpp"
#include "engine/core/rooting.hpp"

namespace esr::inline analysis {

/// The samples that a model has in place of a fit. They give its `site` cells: see engine/cv/posterior.hpp.
struct SampledModel {
    std::string fingerprint;  ///< Of the samples.
    int runs = 0;
    int samples = 0;  ///< Those that are weighted, over all runs.
    bool runs_agreed = false;
    bool fixed_topology = false;
};

struct RunModel {
    std::string label;
    Partition start;         ///< The name of one model is its string as typed.
    std::optional<Fit> fit;  ///< Absent until the fit has ended.
    std::vector<Scheme> schemes;
    std::optional<SampledModel> posterior;  ///< Such a model never has a fit, or ancestors.

    [[nodiscard]] bool awaits_fit() const { return !fit && !posterior; }
};

/// A cross-validation of some models on one family, without the large arrays.
struct Run {
    Alignment alignment;
    Tree tree;  ///< The user's. Each fit has a tree of its own.
    bool fixed_branches = false;
    bool exact = false;
    std::vector<RunModel> models;  ///< In the order in which they were added.
    bool searched = false;         ///< The user gave no tree, and `tree` is a star.
    bool topology_refits = false;
    RootChoice root;  ///< It bears on the ancestors alone.
};

/// Gives the cells of one model under one scheme. They are large, so an analysis holds few at a time.
using ReadResults = std::function<SchemeResults(const RunModel& model, Scheme scheme)>;

}  // namespace esr::inline analysis
