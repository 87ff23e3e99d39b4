#pragma once

// What a cross-validation decides. io/tables/verdict_text.cpp puts it in words.

#include "engine/analysis/calibration.hpp"
#include "engine/analysis/part_ranking.hpp"
#include "engine/analysis/summary.hpp"

namespace esr::inline analysis {

/// The model to take where the user names none.
struct Choice {
    enum class Basis : std::uint8_t { ranking, bic, only_fit };
    std::size_t model = 0;
    Basis basis = Basis::ranking;
};

enum class Judgement : std::uint8_t { untested, consistent, overconfident, underconfident };

/// One model's mistakes against those that it would make if it were true.
struct Calibration {
    Judgement judgement = Judgement::untested;
    CalibrationTest test{kUndefined, kUndefined, kUndefined};
    int replicates = 0;
    double refit_cost = kUndefined;  ///< What refitting adds to the mistakes less the expected ones.
    double mistakes_if_true = kUndefined;
};

/// Models are given by their places in the run.
struct Verdict {
    /// The most honest one that can compare two models, or the only one. None before any residue is
    /// predicted.
    std::optional<Scheme> scheme;
    Ranking ranking;
    std::optional<Choice> choice;  ///< None before any fit has ended.
    std::vector<std::size_t> fitted;
    std::size_t by_aic = 0, by_bic = 0;  ///< The best of those.
    Calibration calibration;             ///< Of `first_fitted`; see `judge_calibration`.
    std::vector<PartRanking> parts;      ///< Empty unless some model has parts.
    /// The first in the ranking that has a fit, and so ancestors and a process to simulate. A posterior has
    /// not.
    std::optional<std::size_t> first_fitted;
};

Verdict decide(const Summary& summary, const ReadResults& read);

/// `excesses` are the family's own and then the replicates'; they are taken in order until the test is
/// settled. It stays untested if one that this needs is missing.
Calibration judge_calibration(std::span<const std::optional<double>> excesses, const Run& run,
                              const SchemeSummary& scheme);

}  // namespace esr::inline analysis
