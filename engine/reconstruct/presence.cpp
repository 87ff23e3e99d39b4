#include "engine/reconstruct/presence.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/numeric/optimiser.hpp"

namespace esr::inline reconstruct {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// Maximises over logits and logarithms, with the rate counted over the whole tree so that its unit is no
/// matter.
class GapFitter {
public:
    GapFitter(PresenceLikelihood& likelihood, const Tree& tree, int iterations)
        : likelihood_(likelihood),
          iterations_(iterations),
          tree_length_(std::max(1e-9, total_length(tree))) {}

    [[nodiscard]] GapModel model(const Vector& x) const {
        return {logistic(x[0]), std::exp(x[1]) / tree_length_, std::exp(x[2]), logistic(x[3]),
                x.size() > 4 ? std::exp(x[4]) : 1};
    }

    /// Leaves the likelihood evaluated at the result.
    Point fit(const std::vector<int>& columns, const Vector& start) {
        // The root is never short of the equilibrium: what looks like an excess of insertions is mostly poor
        // alignment and gene prediction among the tips, and says nothing of the deep branches. Trimming an
        // alignment mimics an excess of deletions, so the upper bound keeps an even chance in doubt.
        Bounds bounds{{-7, -7, -3, -14, 0}, {7, 14, 4, 0, std::log(3)}};
        bounds.lower.resize(start.size());
        bounds.upper.resize(start.size());
        Vector information;
        const Objective objective = [&](Point& point) {
            constexpr double kStep = 1e-6;
            const Vector here = by_column(columns, point.x);
            point.value = std::accumulate(here.begin(), here.end(), 0.0);
            point.gradient.assign(point.x.size(), 0);
            information.assign(point.x.size(), 0.1);
            for (std::size_t i = 0; i < point.x.size(); ++i) {
                Vector moved = point.x;
                moved[i] += kStep;
                const Vector there = by_column(columns, moved);
                for (std::size_t column = 0; column < here.size(); ++column) {
                    const double score = (there[column] - here[column]) / kStep;
                    point.gradient[i] += score;
                    information[i] += score * score;
                }
            }
        };
        const Metric metric{.solve = [&](const Point&, Vector& vector) {
            for (std::size_t i = 0; i < vector.size(); ++i) vector[i] /= information[i];
        }};
        Search search{.point = {start}};
        objective(search.point);
        if (!maximise(search, objective, bounds, metric, {.gain = 1e-3, .iterations = iterations_}).converged)
            ++unconverged_;
        likelihood_.evaluate(model(search.point.x));
        return search.point;
    }

    [[nodiscard]] int unconverged() const { return unconverged_; }

private:
    Vector by_column(const std::vector<int>& columns, const Vector& x) {
        likelihood_.evaluate(model(x));
        Vector values(columns.size());
        std::ranges::transform(columns, values.begin(),
                               [&](int column) { return likelihood_.column_log_likelihood(column); });
        return values;
    }

    PresenceLikelihood& likelihood_;
    int iterations_;
    double tree_length_;
    int unconverged_ = 0;
};

int count_in_column(const Occupancies& tips, int column, Occupancy state) {
    return static_cast<int>(std::ranges::count(tips, state, [&](const auto& row) { return row[column]; }));
}

void score_column(GapValidation& validation, const Occupancies& tips, const Tree& tree, int column,
                  const std::vector<double>& predicted) {
    const int lead =
        count_in_column(tips, column, Occupancy::residue) - count_in_column(tips, column, Occupancy::gap);
    for (int node = 0; node < tree.size(); ++node) {
        if (!tree.is_tip(node) || tips[tree.sequence[node]][column] == Occupancy::unknown) continue;
        const bool residue = tips[tree.sequence[node]][column] == Occupancy::residue;
        ++(residue ? validation.residues : validation.gaps);
        if ((predicted[node] >= 0.5) == residue)
            ++(residue ? validation.residues_correct : validation.gaps_correct);
        if ((lead - (residue ? 1 : -1) >= 0) == residue) ++validation.majority_correct;
        validation.expected_correct += std::max(predicted[node], 1 - predicted[node]);
    }
}

void keep_column(Presence& result, const Occupancies& tips, const Tree& tree, int column,
                 const std::vector<double>& predicted) {
    for (int node = 0; node < tree.size(); ++node) {
        const Occupancy seen = tree.is_tip(node) ? tips[tree.sequence[node]][column] : Occupancy::unknown;
        result.probability[node][column] =
            static_cast<float>(seen == Occupancy::unknown ? predicted[node] : seen == Occupancy::residue);
    }
}

}  // namespace

Presence infer_presence(const Occupancies& tips, const Tree& tree, const GapFitSettings& settings) {
    const auto width = static_cast<int>(tips.front().size());
    Presence result{.probability = std::vector(tree.size(), std::vector<float>(width))};
    std::vector<int> columns;
    int gapped = 0;
    for (int column = 0; column < width; ++column) {
        if (count_in_column(tips, column, Occupancy::residue) == 0) continue;
        columns.push_back(column);
        gapped += count_in_column(tips, column, Occupancy::gap) > 0 ? 1 : 0;
    }
    if (gapped == 0) {
        const std::vector<double> certain(tree.size(), 1);
        for (const int column : columns) {
            keep_column(result, tips, tree, column, certain);
            score_column(result.validation, tips, tree, column, certain);
        }
        return result;
    }

    PresenceLikelihood likelihood(tips, tree);
    GapFitter fitter(likelihood, tree, settings.iterations);
    Vector start{0, 1, 0, -5};
    if (settings.rooted) start.push_back(0);
    const Point full = fitter.fit(columns, start);
    result.model = fitter.model(full.x);
    result.log_likelihood = full.value;
    for (const int column : columns) keep_column(result, tips, tree, column, likelihood.presence(column));

    // A gap spans neighbouring columns, so each fold is one block of them.
    for (int fold = 0; fold < kGapFolds; ++fold) {
        const auto first = columns.begin() + std::ssize(columns) * fold / kGapFolds;
        const auto last = columns.begin() + std::ssize(columns) * (fold + 1) / kGapFolds;
        std::vector<int> training(columns.begin(), first);
        training.insert(training.end(), last, columns.end());
        fitter.fit(training, start);
        for (auto column = first; column != last; ++column) {
            score_column(result.validation, tips, tree, *column, likelihood.presence(*column));
        }
    }
    result.validation.unconverged_fits = fitter.unconverged();
    return result;
}

}  // namespace esr::inline reconstruct
