#include "engine/analysis/verdict.hpp"

#include <algorithm>
#include <cmath>

namespace esr::inline analysis {
namespace {

/// Prefers a scheme with enough columns, then one with several models, and then the most honest.
std::optional<Scheme> ranking_scheme(const Summary& summary) {
    std::optional<Scheme> best;
    int best_merit = 0;
    for (const Scheme scheme : {Scheme::site, Scheme::column, Scheme::sequence_refit, Scheme::sequence}) {
        const Comparison comparison = compare_under(summary, scheme);
        if (comparison.models.empty()) continue;
        const int merit = 1 + (comparison.models.size() > 1 ? 1 : 0) +
                          (comparison.columns >= kLeastColumnsToCompare ? 2 : 0);
        if (merit > best_merit) best = scheme;
        best_merit = std::max(best_merit, merit);
    }
    return best;
}

Ranking rank_under(const Summary& summary, const ReadResults& read, Scheme scheme) {
    const Comparison comparison = compare_under(summary, scheme);
    std::vector<CellScores> scores;
    for (const std::size_t model : comparison.models) {
        SchemeResults results = read(summary.run.models[model], scheme);
        results.done = comparison.cells;  // A running job may have added some since.
        scores.push_back(score_cells(summary.scored, results));
    }
    Ranking ranking = rank_models(summary.scored, scores);
    for (RankedModel& ranked : ranking.models)
        ranked.model = static_cast<int>(comparison.models[ranked.model]);
    return ranking;
}

}  // namespace

Verdict decide(const Summary& summary, const ReadResults& read) {
    const Run& run = summary.run;
    Verdict verdict{ranking_scheme(summary)};
    if (verdict.scheme) {
        verdict.ranking = rank_under(summary, read, *verdict.scheme);
        verdict.parts = rank_by_part(run, verdict.ranking, read, *verdict.scheme);
    }
    for (const RankedModel& ranked : verdict.ranking.models)
        if (!verdict.first_fitted && run.models[ranked.model].fit) verdict.first_fitted = ranked.model;
    for (std::size_t model = 0; model < run.models.size(); ++model)
        if (run.models[model].fit) verdict.fitted.push_back(model);
    if (verdict.fitted.empty()) return verdict;
    const auto bic_of = [&](std::size_t model) {
        return bic(*run.models[model].fit, run.alignment.columns());
    };
    verdict.by_aic =
        std::ranges::min(verdict.fitted, {}, [&](std::size_t model) { return aic(*run.models[model].fit); });
    verdict.by_bic = std::ranges::min(verdict.fitted, {}, bic_of);

    // The first of a ranking that is unfinished, or that has too few columns, may lead by chance. Then the
    // ranking only rules out the models that it shows to be worse, and the fits to all the data decide.
    std::vector<std::size_t> open = verdict.fitted;
    for (const RankedModel& ranked : verdict.ranking.models) {
        // To be worse than a posterior is not to be worse than any fit.
        if (ranked.worse && run.models[verdict.ranking.models.front().model].fit)
            std::erase(open, ranked.model);
    }
    const bool ranked =
        verdict.first_fitted && !summary.partial && verdict.ranking.columns >= kLeastColumnsToCompare;
    verdict.choice = {ranked ? *verdict.first_fitted : std::ranges::min(open, {}, bic_of),
                      verdict.fitted.size() == 1   ? Choice::Basis::only_fit
                      : !ranked && open.size() > 1 ? Choice::Basis::bic
                                                   : Choice::Basis::ranking};
    return verdict;
}

// A model is judged by its mistakes: in a conserved family, one point of accuracy can be half of them.
Calibration judge_calibration(std::span<const std::optional<double>> excesses, const Run& run,
                              const SchemeSummary& scheme) {
    // Branch lengths that are fitted to the scored residues keep the deviation under that of independent
    // trials.
    const double bound =
        run.fixed_branches || scheme.partial ? HUGE_VAL : scheme.total("expected_mistakes_sd");
    std::vector<double> known;
    CalibrationTest test;
    while (!test.settled) {
        if (known.size() == excesses.size() || !excesses[known.size()]) return {};
        known.push_back(*excesses[known.size()]);
        test = test_calibration(known.front(), std::span(known).subspan(1), bound);
    }
    const double made = scheme.total("mistakes");
    const double expected = scheme.total("expected_mistakes");
    const double refit_cost = made - expected - known.front();
    const double if_true = expected + refit_cost + test.mean;
    // A count between the model's own expectation and a true model's is neither fault.
    const bool faulty = test.rejected && (made > if_true) == (made > expected);
    return {!faulty           ? Judgement::consistent
            : made > expected ? Judgement::overconfident
                              : Judgement::underconfident,
            test, static_cast<int>(known.size()) - 1, refit_cost, if_true};
}

}  // namespace esr::inline analysis
