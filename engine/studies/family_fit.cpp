#include "engine/studies/family_fit.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/error.hpp"
#include "engine/fit/tiles.hpp"
#include "engine/search/climb.hpp"
#include "engine/search/search.hpp"
#include "models/vectors.hpp"

namespace esr::inline studies {
namespace {

/// Climbs end at these expected gains: where they only rank trees or rate models, and otherwise.
constexpr double kRankingGain = 0.05, kFinalGain = 1e-3;

enum class Start : std::uint8_t { as_given, clear_of_bounds };

FamilyFit climb_from(const Alignment& alignment, const SubstitutionClass& matrix, const FamilyFit& fitted,
                     Start start, double least_gain) {
    const Problem problem{alignment, fitted.tree, family_model(matrix, fitted.rates)};
    const ParameterSpace space(problem);
    const std::vector<Tile> tiles = make_tiles(problem, Tiling::wide);
    const Objective objective = [&](Point& point) { evaluate_tiles(space, tiles, point); };
    Search search{
        {start == Start::as_given ? space.read(problem.tree.length, problem.partition) : space.start()}};
    objective(search.point);
    if (!std::isfinite(search.point.value))
        throw InputError(
            "a matrix gives a family probability 0: it does not connect the residues of a column");
    const Outcome outcome = maximise(search, objective, space.bounds(), space.rough_metric(), {least_gain});
    Fit peak = to_fit(problem, space, search, outcome);
    double substitutions = 0;
    for (int node = 0; node < peak.tree.root(); ++node)
        substitutions += peak.tree.length[node] * space.across()[node];
    return {std::move(peak.tree), fitted.rate_model, peak.model().site_rates,
            peak.log_likelihood,  substitutions,     outcome.converged};
}

/// Minus half the BIC, but for the lengths, which all of a family's fits share.
double bic_score(const Alignment& alignment, const SiteRates& rates, double log_likelihood) {
    return log_likelihood - free_parameter_count(family_model({}, rates)) * std::log(alignment.columns()) / 2;
}

FamilyFit with_better_tree(const FamilyData& family, const SubstitutionClass& matrix,
                           const FamilyFit& fitted) {
    const Alignment& alignment = family.alignment;
    if (family.tree.size() > 0 || alignment.sequences() < kFewestToSearch) return fitted;
    FamilyFit moved = fitted;
    moved.tree = climbed(likely_patterns(alignment, family_model(matrix, fitted.rates), fitted.tree, kRough),
                         to_topology(fitted.tree));
    if (robinson_foulds(moved.tree, fitted.tree) == 0) return fitted;
    moved = climb_from(alignment, matrix, moved, Start::as_given, kRankingGain);
    return moved.log_likelihood > fitted.log_likelihood ? moved : fitted;
}

FamilyFit first_fit(const FamilyData& family, const SubstitutionClass& matrix, const SiteRates& rates) {
    const Tree tree = family.tree.size() > 0
                          ? family.tree
                          : quick_tree(inline_executor(), family.alignment, family_model(matrix, rates));
    return climb_from(family.alignment, matrix, {tree, 0, rates}, Start::clear_of_bounds, kRankingGain);
}

}  // namespace

Model family_model(const SubstitutionClass& matrix, const SiteRates& rates) {
    return {.classes = {matrix}, .site_rates = rates};
}

FamilyFit search_family(const FamilyData& family, const SubstitutionClass& matrix, const RateModels& models,
                        const FamilyFit& earlier) {
    const Alignment& alignment = family.alignment;
    const FamilyFit first = earlier.tree.size() > 0 ? with_better_tree(family, matrix, earlier)
                                                    : first_fit(family, matrix, models.front().site_rates);
    const auto score = [&](const FamilyFit& one) {
        return bic_score(alignment, one.rates, one.log_likelihood);
    };
    FamilyFit best = first;
    for (int index = 0; index < std::ssize(models); ++index) {
        if (index == first.rate_model) continue;
        FamilyFit other = climb_from(alignment, matrix, {first.tree, index, models[index].site_rates},
                                     Start::as_given, kRankingGain);
        if (score(other) > score(best)) best = std::move(other);
    }
    return refit_family(alignment, matrix, best);
}

FamilyFit refit_family(const Alignment& alignment, const SubstitutionClass& matrix, const FamilyFit& start) {
    return climb_from(alignment, matrix, start, Start::as_given, kFinalGain);
}

FamilyFit transfer_family(const Alignment& alignment, const SubstitutionClass& matrix,
                          const FamilyFit& other) {
    return climb_from(alignment, matrix, other, Start::clear_of_bounds, kFinalGain);
}

std::vector<std::size_t> largest_first(const std::vector<FamilyData>& families) {
    std::vector<std::size_t> order = counting<std::size_t>(families.size());
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) {
        return 1.0 * families[index].alignment.sequences() * families[index].alignment.columns();
    });
    return order;
}

}  // namespace esr::inline studies
