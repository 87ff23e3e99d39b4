#include "engine/analysis/predictors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/core/error.hpp"

namespace esr::inline analysis {
namespace {

/// Sums are taken as 1 within the first, and rescaled within the second, which allows for half precision and
/// for rounding to three decimals.
constexpr double kRoundingError = 1e-5, kMostSumError = 0.01;

SchemeResults as_results(const Alignment& alignment, Scheme scheme, Predictor predictor) {
    const std::size_t count = static_cast<std::size_t>(alignment.sequences()) * alignment.columns();
    if (predictor.cells.size() != count)
        throw InputError(fmt::format("{}: it has {} cells, and the alignment {}", predictor.name,
                                     predictor.cells.size(), count));
    SchemeResults results{scheme,
                          alignment.columns(),
                          std::vector<std::uint8_t>(count),
                          std::move(predictor.cells),
                          std::vector<std::int32_t>(count),
                          std::vector<float>(count),
                          std::vector<std::uint8_t>(count, 1),
                          std::vector<std::uint8_t>(count),
                          std::vector(scheme == Scheme::column ? count : 0, kUndefined)};
    for (std::size_t cell = 0; cell < count; ++cell) {
        Distribution& p = results.probabilities[cell];
        if (std::ranges::all_of(p, [](float one) { return std::isnan(one); })) continue;
        const auto refuse = [&](const std::string& cause) {
            throw InputError(fmt::format("{}: sequence {}, column {}: {}", predictor.name,
                                         alignment.names[cell / results.columns], cell % results.columns + 1,
                                         cause));
        };
        if (std::ranges::any_of(p, [](float one) { return std::isnan(one); }))
            refuse("only some of its 20 probabilities are given");
        if (std::ranges::min(p) < 0)
            refuse("a value is negative: give probabilities, and not logits or logarithms");
        const double sum = std::accumulate(p.begin(), p.end(), 0.0);
        if (!(std::abs(sum - 1) <= kMostSumError))
            refuse(
                fmt::format("its 20 probabilities sum to {:.4g}: scale them to 1, or make all of them NaN "
                            "where there is no prediction",
                            sum));
        for (float& one : p)
            if (std::abs(sum - 1) > kRoundingError) one = static_cast<float>(one / sum);
        results.done[cell] = 1;
    }
    return results;
}

}  // namespace

PredictorComparison compare_predictors(const Summary& summary, const ReadResults& read, Scheme scheme,
                                       std::vector<Predictor> predictors) {
    auto [models, common, columns] = compare_under(summary, scheme);
    if (models.empty())
        throw InputError(fmt::format("the store has no predictions under {} yet", scheme_name(scheme)));
    PredictorComparison comparison{models};
    for (const std::size_t model : models) comparison.names.push_back(summary.run.models[model].label);
    std::vector<SchemeResults> others;
    for (Predictor& predictor : predictors) {
        if (std::ranges::count(comparison.names, predictor.name) > 0)
            throw InputError(fmt::format("{} is already the name of a model", predictor.name));
        comparison.names.push_back(predictor.name);
        const SchemeResults& own =
            others.emplace_back(as_results(summary.scored, scheme, std::move(predictor)));
        std::ranges::transform(common, own.done, common.begin(), std::bit_and<std::uint8_t>());
    }
    if (std::ranges::count(common, 1) == 0)
        throw InputError("no residue has a prediction from the store and from every predictor");

    std::vector<CellScores> scores;
    for (std::size_t k = 0; k < comparison.names.size(); ++k) {
        SchemeResults results = k < models.size() ? read(summary.run.models[models[k]], scheme)
                                                  : std::move(others[k - models.size()]);
        results.done = common;
        comparison.summaries.push_back(summarise_scheme(summary.scored, results));
        scores.push_back(score_cells(summary.scored, results));
    }
    comparison.ranking = rank_models(summary.scored, scores);
    return comparison;
}

}  // namespace esr::inline analysis
