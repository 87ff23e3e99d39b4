#pragma once

#include "engine/studies/refit/holdout.hpp"

namespace esr {

/// The distributions of a fold's cells under one setting of the parameters.
struct Forecast {
    std::vector<StateVector> cells;
    double column_log_likelihood = 0;  ///< Of a hidden column.
};

/// One fold, as the refit sees it.
struct Fold {
    Holdout holdout;
    std::vector<StateSet>
        truth;  ///< Of each cell that is forecast. It sets the accuracy needed, never the result.
    std::function<Forecast(const Mixture& mixture, const std::vector<double>& lengths)> forecast;
    /// The rest is known cheaply when one column changes, and is left empty otherwise.
    Forecast before;  ///< At the full fit.
    Vector gradient;  ///< Of the training likelihood, at the full fit.
    /// A site fold's: the nodes whose branches feel the hidden residue, and a cheap forecast that is right to
    /// first order.
    std::vector<int> felt;
    std::function<Forecast(const Setting& setting)> glance;
    TileComponents components;  ///< A sequence fold's, for its forecast and its fast refit alike.
};

struct Refit {
    Forecast forecast;
    int steps = 0;
    double error_estimate = 0;  ///< In ln p(true residue).
    bool converged = true;
};

/// Newton's step with the full fit's curvature, and more steps until the forecast is within the tolerance.
Refit refit_fast(const Baseline& baseline, const Fold& fold);

/// From the full fit to convergence, on the exact training likelihood.
Refit refit_exact(const Baseline& baseline, const Fold& fold);

/// A fit of the training data alone, from the user's starting values.
Refit refit_afresh(const Baseline& baseline, const Fold& fold);

}  // namespace esr
