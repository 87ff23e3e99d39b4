#include "engine/analysis/summary.hpp"

#include <algorithm>

#include "engine/core/parts.hpp"
#include "engine/cv/posterior.hpp"

namespace esr::inline analysis {
namespace {

void number_residue_sets(std::vector<ModelSummary>& models) {
    std::vector<const ScoredCells*> sets;
    for (ModelSummary& model : models) {
        for (SchemeSummary& scheme : model.schemes) {
            const auto same =
                std::ranges::find_if(sets, [&](const auto* set) { return *set == scheme.scored; });
            scheme.residue_set = static_cast<int>(same - sets.begin()) + 1;
            if (same == sets.end()) sets.push_back(&scheme.scored);
        }
    }
}

}  // namespace

SchemeSummary summarise_scheme(const Alignment& alignment, const SchemeResults& results) {
    SchemeSummary summary{results.scheme, std::ranges::count(results.done, 0) > 0, results.damaged,
                          basic_statistics(alignment, results)};
    summary.mistakes = analyse_mistakes(alignment, results, summary.statistics);
    std::ranges::copy(summary.mistakes.statistics, std::back_inserter(summary.statistics));
    summary.suspects = find_suspects(alignment, results);
    summary.scored = scored_cells(alignment, results);
    return summary;
}

const SchemeSummary* ModelSummary::find(Scheme scheme) const {
    const auto found = std::ranges::find(schemes, scheme, &SchemeSummary::scheme);
    return found == schemes.end() ? nullptr : &*found;
}

Summary summarise_cells(Run run, const ReadResults& read) {
    Summary summary{std::move(run)};
    summary.scored = without_3di(summary.run.alignment);
    summary.sequences_with_twin = sequences_with_twin(summary.scored);
    for (const RunModel& model : summary.run.models) {
        std::vector<SchemeSummary>& schemes = summary.models.emplace_back().schemes;
        summary.partial |= model.awaits_fit();
        for (const Scheme scheme : model.schemes)
            summary.partial |=
                schemes.emplace_back(summarise_scheme(summary.scored, read(model, scheme))).partial;
    }
    number_residue_sets(summary.models);
    return summary;
}

TopologyTally tally_topology(const ModelSummary& model, std::span<const std::optional<TopologyFold>> folds,
                             int sequences) {
    TopologyTally tally{static_cast<int>(folds.size())};
    for (const std::optional<TopologyFold>& fold : folds) {
        if (!fold) continue;
        ++tally.searched;
        tally.moved += fold->distance > 0 ? 1 : 0;
        tally.topology_shift += fold->shift / sequences;
    }
    const auto total = [&](Scheme scheme) {
        const SchemeSummary* found = model.find(scheme);
        return found == nullptr || found->partial ? kUndefined : found->total("true_lnp");
    };
    tally.refit_shift = (total(Scheme::site) - total(Scheme::sequence)) / sequences - tally.topology_shift;
    return tally;
}

FlagTally tally_flags(const Summary& summary, const SchemeResults& results,
                      std::span<const double> weighted_lnp) {
    FlagTally tally;
    for (std::size_t index = 0; index < results.done.size(); ++index) {
        if (results.done[index] == 0 || results.converged[index] != 0) continue;
        ++tally.flagged;
        if (weighted_lnp.empty()) continue;
        const Cell cell{static_cast<int>(index / results.columns), static_cast<int>(index % results.columns)};
        const double shift = log_probability_of(summary.run.alignment, cell, results.probabilities[index]) -
                             weighted_lnp[index];
        // Another processor's logarithm may round otherwise.
        if (shift > -1e-9) continue;
        ++tally.lowered;
        if (summary.scored.state(cell.sequence, cell.column) != kNone) tally.lnp_shift += shift;
    }
    return tally;
}

Comparison compare_under(const Summary& summary, Scheme scheme) {
    std::vector<std::span<const std::uint8_t>> scored(summary.models.size());
    for (std::size_t model = 0; model < scored.size(); ++model) {
        const SchemeSummary* results = summary.models[model].find(scheme);
        if (results != nullptr && !summary.run.models[model].awaits_fit()) scored[model] = results->scored;
    }
    return comparable_models(summary.run.alignment.columns(), scored);
}

std::vector<ModelSummary> on_common_residues(const Summary& summary, const ReadResults& read) {
    std::vector<ModelSummary> models(summary.models.size());
    for (std::size_t index = 0; index < kSchemeNames.size(); ++index) {
        const auto scheme = static_cast<Scheme>(index);
        const Comparison comparison = compare_under(summary, scheme);
        for (const std::size_t model : comparison.models) {
            SchemeSummary& own = models[model].schemes.emplace_back(*summary.models[model].find(scheme));
            if (own.scored == comparison.cells) continue;
            SchemeResults results = read(summary.run.models[model], scheme);
            results.done = comparison.cells;
            own = summarise_scheme(summary.scored, results);
        }
    }
    return models;
}

}  // namespace esr::inline analysis
