#include "engine/studies/refit/folds.hpp"

#include <algorithm>
#include <numeric>

#include "engine/core/stop.hpp"
#include "engine/studies/refit/refit.hpp"

namespace esr {
namespace {

/// In a site fold a component is held at its full-fit value while it has under this share of the column.
const double kNegligible = getenv("NEG") ? atof(getenv("NEG")) : 1e-4;

bool uninformed(const Baseline& baseline, std::span<const int> across, int sequence) {
    return !baseline.problem.fixed_branches && across[baseline.tips[sequence]] == 0;
}

Prediction prediction(Cell cell, const Refit& refit, std::size_t index, bool uninformed_tip) {
    return {cell,
            to_distribution(refit.forecast.cells[index]),
            refit.steps,
            static_cast<float>(refit.error_estimate),
            refit.converged,
            uninformed_tip,
            refit.forecast.column_log_likelihood};
}

/// Whether the training data cannot identify some length that the full data can.
bool loses_branch(const Baseline& baseline, std::span<const int> across) {
    return !baseline.problem.fixed_branches &&
           std::ranges::count(across, 0) > std::ranges::count(baseline.space.across(), 0);
}

Refit refit(const Baseline& baseline, const Fold& fold, bool exact, bool afresh) {
    if (afresh || baseline.afresh) return refit_afresh(baseline, fold);
    return exact ? refit_exact(baseline, fold) : refit_fast(baseline, fold);
}

Forecast forecast_column(const Baseline& baseline, const Schedule& schedule, const Mixture& mixture,
                         std::span<const double> lengths, Likelihood& likelihood) {
    Forecast forecast{{}, likelihood.evaluate(schedule, mixture, lengths)};
    likelihood.distribute();
    for (const int tip : baseline.tips) forecast.cells.push_back(likelihood.distribution(tip, 0));
    return forecast;
}

/// One column at the full fit, for its site folds.
class SiteFolds {
public:
    SiteFolds(const Baseline& baseline, int column)
        : baseline_(baseline),
          column_(column),
          whole_schedule_(separate_schedule(baseline.problem.tree, std::array{baseline.columns[column]})),
          schedule_(shared_schedule(baseline.problem.tree, std::array{baseline.columns[column]})) {
        const Setting& optimum = baseline.optimum;
        whole_.evaluate(whole_schedule_, optimum.mixture, optimum.lengths);
        posteriors_ = whole_.posteriors();
        other_columns_ =
            difference(baseline.curvature.optimum.gradient, baseline.space.gradient(whole_, optimum));
        whole_.distribute();
    }

    Prediction predict(Cell cell, bool exact) {
        const int tip = baseline_.tips[cell.sequence];
        const StateSet truth = baseline_.columns[column_][cell.sequence];
        Fold fold{{cell.sequence, column_}, {truth}, {}, {{whole_.distribution(tip, 0)}}};
        // Hiding a gap leaves the data as they were.
        if (truth == kAnyState || baseline_.space.size() == 0) {
            return prediction(cell, {fold.before}, 0,
                              uninformed(baseline_, baseline_.space.across(), cell.sequence));
        }
        const std::vector<int> across = training_across(baseline_, fold.holdout);
        const bool afresh = loses_branch(baseline_, across);
        const bool fast = !exact && !afresh && !baseline_.afresh;
        const std::vector<int> path = path_to_root(baseline_.problem.tree, tip);
        int& source = schedule_.sources[schedule_.steps[tip].first_source];
        source = kHidden;
        const Split split = split_components(tip, fast ? kNegligible : -1);
        if (fast) fold.gradient = training_gradient(split.live, path);
        fold.forecast = [&](const Mixture& whole, const std::vector<double>& lengths) {
            const Mixture mixture = subset(whole, split.live);
            Likelihood& likelihood = thread_likelihood();
            likelihood.evaluate(schedule_, mixture, lengths);
            likelihood.distribute(path);
            StateVector distribution = likelihood.distribution(tip, 0);
            for (int a = 0; a < kStates; ++a)
                distribution[a] = distribution[a] * split.live_share + split.held[a];
            return Forecast{{distribution}};
        };
        const Refit result = refit(baseline_, fold, exact, afresh);
        source = static_cast<int>(truth);
        return prediction(cell, result, 0, uninformed(baseline_, across, cell.sequence));
    }

private:
    struct Split {
        std::vector<char> live;  ///< By component.
        double live_share = 1;
        StateVector held{};  ///< The other components' part of the tip's distribution.
    };

    /// In a large tree most rate classes are all but ruled out by the rest of the column.
    [[nodiscard]] Split split_components(int tip, double negligible) const {
        const std::vector<Component>& components = baseline_.optimum.mixture.components;
        Vector shares;
        for (const Component& c : components) {
            const StateVector& ratios = whole_.tip_ratios(tip, 0, c.index);
            shares.push_back(std::accumulate(ratios.begin(), ratios.end(), 0.0));
        }
        const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
        Split split;
        for (const Component& c : components) {
            const bool live =
                is_relevant(c, std::max(shares[c.index] / total, posteriors_[c.index]), negligible);
            split.live.push_back(static_cast<char>(live));
            if (live) continue;
            split.live_share -= shares[c.index] / total;
            for (int a = 0; a < kStates; ++a) split.held[a] += whole_.tip_ratios(tip, 0, c.index)[a] / total;
        }
        return split;
    }

    /// From one fold to the next, only the messages above the two tips change.
    Vector training_gradient(const std::vector<char>& live, const std::vector<int>& path) {
        const Setting& optimum = baseline_.optimum;
        if (live == live_) {
            std::vector<int> changed;
            std::ranges::set_union(path, last_path_, std::back_inserter(changed));
            hidden_.update(changed);
        } else {
            live_ = live;
            mixture_ = subset(optimum.mixture, live);
            hidden_.evaluate(schedule_, mixture_, optimum.lengths);
        }
        last_path_ = path;
        Vector gradient = baseline_.space.gradient(hidden_, optimum);
        add_scaled(gradient, 1, other_columns_);
        return gradient;
    }

    const Baseline& baseline_;
    int column_;
    Schedule whole_schedule_;
    Schedule schedule_;
    Likelihood whole_;
    Likelihood hidden_;
    Vector posteriors_;
    Vector other_columns_;  ///< Their gradient.
    std::vector<char> live_;
    Mixture mixture_;
    std::vector<int> last_path_;
};

}  // namespace

std::vector<Prediction> predict_without_refit(const Baseline& baseline, std::span<const Cell> cells) {
    const Schedule schedule =
        separate_schedule(baseline.problem.tree, std::array{baseline.columns[cells[0].column]});
    Refit none{forecast_column(baseline, schedule, baseline.optimum.mixture, baseline.optimum.lengths,
                               thread_likelihood())};
    none.forecast.column_log_likelihood = 0;
    std::vector<Prediction> result;
    for (const Cell cell : cells) {
        result.push_back(prediction(cell, none, cell.sequence,
                                    uninformed(baseline, baseline.space.across(), cell.sequence)));
    }
    return result;
}

std::vector<Prediction> predict_sites(const Baseline& baseline, std::span<const Cell> cells, bool exact) {
    SiteFolds folds(baseline, cells[0].column);
    std::vector<Prediction> result;
    for (const Cell cell : cells) {
        throw_if_stopped();
        result.push_back(folds.predict(cell, exact));
    }
    return result;
}

std::vector<Prediction> predict_column(const Baseline& baseline, std::span<const Cell> cells, bool exact) {
    const int column = cells[0].column;
    const Schedule schedule = separate_schedule(baseline.problem.tree, std::array{baseline.columns[column]});
    Likelihood& likelihood = thread_likelihood();
    Fold fold{{kNone, column},
              baseline.columns[column],
              [&](const Mixture& mixture, const std::vector<double>& lengths) {
                  return forecast_column(baseline, schedule, mixture, lengths, likelihood);
              }};
    fold.before = fold.forecast(baseline.optimum.mixture, baseline.optimum.lengths);
    fold.gradient = difference(baseline.curvature.optimum.gradient,
                               baseline.space.gradient(likelihood, baseline.optimum));
    const std::vector<int> across = training_across(baseline, fold.holdout);
    const Refit fitted = baseline.space.size() == 0
                             ? Refit{fold.before}
                             : refit(baseline, fold, exact, loses_branch(baseline, across));
    std::vector<Prediction> result;
    for (const Cell cell : cells)
        result.push_back(
            prediction(cell, fitted, cell.sequence, uninformed(baseline, across, cell.sequence)));
    return result;
}

std::vector<Prediction> predict_sequence(const Baseline& baseline, std::span<const Cell> cells, bool exact) {
    const int sequence = cells[0].sequence;
    const Tree& tree = baseline.problem.tree;
    const int tip = baseline.tips[sequence];
    const std::vector<int> path = path_to_root(tree, tip);
    Fold fold{{sequence, kNone}};
    for (const Column& column : baseline.columns) fold.truth.push_back(column[sequence]);
    std::vector<Schedule> schedules;
    for (const Tile& tile : baseline.tiles) {
        std::vector<Column> columns;
        for (const int j : tile.columns) {
            columns.push_back(baseline.columns[j]);
            columns.back()[sequence] = hidden_apart(static_cast<int>(columns.size()));
        }
        schedules.push_back(shared_schedule(tree, columns));
    }
    // The training data cannot place the tip, so the full fit gives its length and splits the edge it joins.
    Tree placed = tree;
    placed.length = baseline.optimum.lengths;
    const Branches edges = free_branches(placed, training_across(baseline, fold.holdout));
    fold.forecast = [&](const Mixture& mixture, const std::vector<double>& fitted) {
        Vector totals = branch_parameters(edges, fitted);
        std::vector<double> lengths = baseline.problem.fixed_branches ? fitted : node_lengths(edges, totals);
        for (int node = 0; node < tree.size(); ++node) {
            if (edges.parameter[node] == kNone) lengths[node] = placed.length[node];
        }
        Forecast forecast{std::vector<StateVector>(fold.truth.size())};
        Likelihood& likelihood = thread_likelihood();
        for (std::size_t t = 0; t < schedules.size(); ++t) {
            likelihood.evaluate(schedules[t], mixture, lengths);
            likelihood.distribute(path);
            int pattern = 0;
            for (const int j : baseline.tiles[t].columns)
                forecast.cells[j] = likelihood.distribution(tip, pattern++);
        }
        return forecast;
    };
    const Refit fitted = baseline.space.size() == 0
                             ? Refit{fold.forecast(baseline.optimum.mixture, baseline.optimum.lengths)}
                             : refit(baseline, fold, exact, false);
    std::vector<Prediction> result;
    for (const Cell cell : cells) {
        result.push_back(
            prediction(cell, fitted, cell.column, uninformed(baseline, baseline.space.across(), sequence)));
    }
    return result;
}

}  // namespace esr
