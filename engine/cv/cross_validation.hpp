#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "engine/fit/fit.hpp"
#include "engine/reconstruct/marginal.hpp"

namespace esr::inline cv {

enum class Scheme : std::uint8_t { site, sequence, sequence_refit, column };
inline constexpr std::array<std::string_view, 4> kSchemeNames{"site", "sequence", "sequence-refit", "column"};

inline std::string scheme_name(Scheme scheme) {
    return std::string(kSchemeNames.at(static_cast<int>(scheme)));
}

/// One cell's prediction, with the record of the fold that made it.
struct Prediction {
    Cell cell;
    Distribution probabilities{};
    int steps = 0;             ///< Optimiser steps; 0 where nothing had to be refitted.
    float error_estimate = 0;  ///< Of ln p(true residue), against a refit to convergence.
    bool converged = true;
    bool uninformed_tip = false;       ///< The tip took `kUninformedTipLength`.
    double column_log_likelihood = 0;  ///< `column` scheme only: the held-out lnL of the cell's column.
};

/// The cells wanted from one scheme, gaps included. A cell's bits do not depend on which others are wanted.
struct Request {
    Scheme scheme = Scheme::site;
    std::vector<Cell> cells;
};

struct RefitOptions {
    bool exact = false;  ///< Refit every fold to convergence.
    /// In residues times components. A smaller problem fits in a fraction of a second, so its doubtful folds
    /// are fitted afresh. With 0, a small family goes the way of a large one.
    double quick_size = 160000;
};

using PredictionSink = std::function<void(Scheme scheme, const std::vector<Prediction>& finished)>;

/// Predicts every requested cell once, and hands them to `sink` in batches, in any order, on the calling
/// thread. `full` is the problem's fit to all the data.
void predict_cells(Executor& executor, const Problem& problem, const Fit& full,
                   const std::vector<Request>& requests, RefitOptions options, const PredictionSink& sink);

/// The share of the sequences whose residue differs from a column's commonest. Hiding those is what moves the
/// parameters.
double variability(const Alignment& alignment, int column);

/// Upper estimates of the memory that fitting and cross-validating a problem take.
struct MemoryNeed {
    double bytes_per_process = 0;
    double bytes_per_thread = 0;
};
MemoryNeed memory_need(const Problem& problem);

}  // namespace esr::inline cv
