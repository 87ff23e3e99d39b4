#include "io/store/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/core/error.hpp"
#include "engine/studies/ranking.hpp"
#include "io/formats/text.hpp"
#include "io/store/analyses.hpp"
#include "io/store/ancestor_layout.hpp"
#include "io/store/calibration_layout.hpp"

namespace esr {
namespace {

constexpr const char* kVerdict = "verdict";
constexpr const char* kChoice = "choice";
constexpr std::size_t kSuspectsNamed = 3;

/// Here `model` is the place in the run.
struct Entry : RankedModel {
    std::string label;
    const Fit* fit = nullptr;
    const SchemeSummary* scheme = nullptr;
};
using Entries = std::vector<Entry>;

const Section& find_section(const Summary& summary, const char* name) {
    return *std::ranges::find(summary.sections, name, &Section::name);
}

const std::string& first_text(const Section& section) {
    return std::get<std::vector<std::string>>(section.fields.front().values).front();
}

/// "A", "A and B", "A, B and C".
std::string listed(const std::vector<std::string>& items) {
    if (items.size() == 1) return items.front();
    return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

template <class Wanted>
std::vector<std::string> labels_where(std::span<const Entry> entries, Wanted wanted) {
    std::vector<std::string> labels;
    for (const Entry& entry : entries) {
        if (wanted(entry)) labels.push_back(entry.label);
    }
    return labels;
}

std::string ranking_sentence(const Entries& entries, int columns, std::size_t models) {
    const std::string& best = entries.front().label;
    if (entries.size() == 1 && models > 1)
        return fmt::format("The models cannot be compared yet: only {} has enough results.", best);
    if (entries.size() == 1) {
        return fmt::format(
            "Only {} was tested. To choose a model, run again with more -m, or with --paper-models.", best);
    }
    if (columns < kLeastColumnsToCompare) {
        return fmt::format(
            "The models cannot be told apart: that takes at least {} columns that all of them have "
            "predicted.",
            kLeastColumnsToCompare);
    }
    const auto tied =
        labels_where(std::span(entries).subspan(1), [](const Entry& entry) { return !entry.worse; });
    if (!tied.empty()) {
        return fmt::format(
            "{} predicts the true residues best, but it cannot be told apart from {} on this family. Use {}, "
            "and treat as doubtful any site where their ancestors differ.",
            best, listed(tied), tied.size() == 1 ? "either" : "any of them");
    }
    return fmt::format(
        "{} {}. It predicts the true residues best, ahead of {} by {:.1f} in log-probability (standard error "
        "{:.1f}).",
        entries.front().scheme->scheme == Scheme::sequence ? "Until a held-out run says otherwise, use"
                                                           : "Use",
        best, entries[1].label, -entries[1].difference, entries[1].standard_error);
}

std::string basis_sentence(Scheme scheme) {
    switch (scheme) {
        case Scheme::sequence:
            return "This verdict is not held out: it rests on the sequence scheme, where each residue helped "
                   "fit the model "
                   "that predicts it. That favours models with many parameters. Run --scheme site before you "
                   "rely on it.";
        case Scheme::sequence_refit:
            return "This verdict is only partly held out: under sequence-refit each sequence helped fit its "
                   "own branch. Run "
                   "--scheme site before you rely on it.";
        default:
            return fmt::format(
                "This verdict is held out: under the {} scheme the model was refitted without the residue "
                "that "
                "it had to predict.",
                scheme_name(scheme));
    }
}

std::vector<const StoredModel*> fitted_models(const StoredRun& run) {
    std::vector<const StoredModel*> fitted;
    for (const StoredModel& model : run.models)
        if (model.fit) fitted.push_back(&model);
    return fitted;
}

const std::string& least_bic(const std::vector<const StoredModel*>& models, int columns) {
    return std::ranges::min(models, {}, [&](const auto* model) { return bic(*model->fit, columns); })->label;
}

/// Every fit is to all the data, so these need no predictions. Empty with fewer than two fits.
std::string criteria_sentence(const StoredRun& run) {
    const std::vector<const StoredModel*> fitted = fitted_models(run);
    if (fitted.size() < 2) return "";
    const std::string by_aic =
        std::ranges::min(fitted, {}, [](const auto* model) { return aic(*model->fit); })->label;
    const std::string by_bic = least_bic(fitted, run.alignment.columns());
    return (fitted.size() < run.models.size() ? fmt::format("Of the {} models fitted so far, ", fitted.size())
                                              : "") +
           (by_aic == by_bic ? fmt::format("AIC and BIC both choose {}.", by_aic)
                             : fmt::format("AIC chooses {}, and BIC {}.", by_aic, by_bic));
}

/// Empty unless it is another model than the best.
std::string surest_sentence(const Entries& entries) {
    const auto surest = std::ranges::max_element(entries, {}, &Entry::average_probability);
    if (surest == entries.begin()) return "";
    return fmt::format(
        " {} has the highest average probability, but that measures confidence, and tends to favour worse "
        "models.",
        surest->label);
}

/// The first of a ranking that is unfinished, or that has too few columns, may lead by chance. Then the
/// ranking only rules out the models that it shows to be worse, and the fits to all the data decide.
Section choice_section(const Summary& summary, const Entries& entries, int columns) {
    Section section{kChoice};
    std::vector<const StoredModel*> open = fitted_models(summary.run);
    if (open.empty()) return section;
    std::erase_if(open, [&](const StoredModel* model) {
        const auto entry = std::ranges::find(entries, model->label, &Entry::label);
        return entry != entries.end() && entry->worse;
    });
    const bool ranked = !entries.empty() && !summary.partial && columns >= kLeastColumnsToCompare;
    const bool by_bic = !ranked && open.size() > 1;
    const std::string label =
        ranked ? entries.front().label : least_bic(open, summary.run.alignment.columns());
    const bool alone = fitted_models(summary.run).size() == 1;
    section.text = {label +
                    (alone    ? ", the only model that is fitted"
                     : by_bic ? ", which has the best BIC of the models that the predictions do not rule out"
                              : ", which the store's verdict ranks first")};
    section.fields = {
        {"model", "", "The model that asr, simulate and report take without -m", std::vector{label}},
        {"basis", "", "ranking, bic or only_fit",
         std::vector<std::string>{alone    ? "only_fit"
                                  : by_bic ? "bic"
                                           : "ranking"}}};
    return section;
}

std::string suspects_sentence(const Entry& best) {
    const Section& suspects = *std::ranges::find(best.scheme->sections, "suspects", &Section::name);
    const auto& names = std::get<std::vector<std::string>>(suspects.fields[0].values);
    if (names.empty()) return "No sequence is predicted far worse than expected.";
    std::vector<std::string> worst;
    for (std::size_t row = 0; row < std::min(names.size(), kSuspectsNamed); ++row) {
        const auto column = [&](int field) {
            return std::get<std::vector<double>>(suspects.fields[field].values)[row];
        };
        worst.push_back(fmt::format("{} (columns {:.0f} to {:.0f})", names[row], column(1), column(2)));
    }
    return fmt::format(
        "{} a stretch that is predicted far worse than expected, which often means that it is misaligned. "
        "Check {}{}.",
        names.size() == 1 ? "One sequence has" : fmt::format("{} sequences have", names.size()),
        listed(worst), names.size() > worst.size() ? " first" : "");
}

/// What makes the ranking less than complete.
void add_reservations(std::vector<std::string>& text, const Summary& summary, const Entries& entries,
                      const Ranking& ranking) {
    if (entries.size() > 1 &&
        std::ranges::any_of(entries, [](const Entry& entry) { return entry.scheme->partial; })) {
        text.push_back(fmt::format("It covers only the {} residues that every ranked model has predicted.",
                                   ranking.residues));
    }
    std::vector<std::string> absent;
    for (const StoredModel& model : summary.run.models) {
        if (std::ranges::count(entries, model.label, &Entry::label) == 0) absent.push_back(model.label);
    }
    if (!absent.empty())
        text.push_back(fmt::format("Not ranked, for want of results under that scheme: {}.", listed(absent)));
    std::vector<std::string> unconverged;
    for (const StoredModel* model : fitted_models(summary.run))
        if (!model->fit->convergence.converged) unconverged.push_back(model->label);
    if (!unconverged.empty())
        text.push_back(fmt::format("The fit did not converge for {}.", listed(unconverged)));
}

std::vector<Field> ranking_fields(const Entries& entries, Scheme scheme, const Ranking& ranking,
                                  int columns) {
    const auto standing = [&](const Entry& entry) {
        if (entries.size() > 1 && ranking.columns < kLeastColumnsToCompare) return "tied";
        return &entry == entries.data() ? "best" : (entry.worse ? "worse" : "tied");
    };
    return {
        field_of({"model", "model", "The model's label; the best comes first"}, entries, &Entry::label),
        field_of({"scheme", "scheme", "The scheme that the models are ranked on"}, entries,
                 [&](const Entry&) { return scheme_name(scheme); }),
        field_of({"residues", "residues", "Those that every ranked model has predicted", {}, 0}, entries,
                 [&](const Entry&) { return static_cast<double>(ranking.residues); }),
        field_of({"true_lnp", "true LnP", "LnP of those true residues", {}, 1}, entries,
                 &Entry::log_probability),
        field_of({"difference", "difference", "From the best model", {}, 1}, entries, &Entry::difference),
        field_of({"standard_error", "se", "Of the difference, with columns as the independent units", {}, 1},
                 entries, &Entry::standard_error),
        field_of({"standing", "standing", "best, tied with it, or worse"}, entries, standing),
        field_of({"aic", "AIC", "-2 lnL + 2k", {}, 1}, entries,
                 [](const Entry& entry) { return aic(*entry.fit); }),
        field_of({"bic", "BIC", "-2 lnL + k ln(columns)", {}, 1}, entries,
                 [&](const Entry& entry) { return bic(*entry.fit, columns); }),
        field_of({"own_mistakes", "", "Mistakes that the best model does not make", {}, 0}, entries,
                 &Entry::own_mistakes),
        field_of({"own_mistakes_entropy", "", "The median entropy of their columns"}, entries,
                 &Entry::own_entropy),
        field_of(
            {"best_models_own_mistakes", "", "The best model's mistakes that this one does not make", {}, 0},
            entries, &Entry::first_models_own_mistakes),
        field_of({"best_models_own_mistakes_entropy", "", "The median entropy of their columns"}, entries,
                 &Entry::first_models_own_entropy)};
}

std::pair<Entries, Ranking> rank_under(const Summary& summary, const StoreReader& store, Scheme scheme) {
    const Alignment& alignment = summary.run.alignment;
    const Comparison comparison = compare_under(summary, scheme);
    std::vector<CellScores> scores;
    for (const std::size_t model : comparison.models) {
        SchemeResults results = read_results(store, summary.run.models[model].label, scheme);
        results.done = comparison.cells;  // A running job may have added some since.
        scores.push_back(score_cells(alignment, results));
    }
    const Ranking ranking = rank_models(alignment, scores);
    Entries entries;
    for (RankedModel ranked : ranking.models) {
        ranked.model = static_cast<int>(comparison.models[ranked.model]);
        const StoredModel& model = summary.run.models[ranked.model];
        entries.push_back(
            {ranked, model.label, &model.fit.value(), find_scheme(summary.models[ranked.model], scheme)});
    }
    return {entries, ranking};
}

}  // namespace

std::optional<Scheme> ranking_scheme(const Summary& summary) {
    std::optional<Scheme> best;
    int best_use = 0;
    for (const Scheme scheme : {Scheme::site, Scheme::column, Scheme::sequence_refit, Scheme::sequence}) {
        const Comparison comparison = compare_under(summary, scheme);
        if (comparison.models.empty()) continue;
        const int use = 1 + (comparison.models.size() > 1 ? 1 : 0) +
                        (comparison.columns >= kLeastColumnsToCompare ? 2 : 0);
        if (use > best_use) best = scheme;
        best_use = std::max(best_use, use);
    }
    return best;
}

std::string unfinished_sentence(const Summary& summary) {
    double done = 0, schemes = 0;
    for (const ModelSummary& model : summary.models) {
        for (const SchemeSummary& scheme : model.schemes) {
            done += find_statistic(scheme.statistics, "cells_done").total;
            ++schemes;
        }
    }
    return fmt::format(
        "The run is unfinished, or was restricted to some cells: {:.0f} of {:.0f} are done. All its results "
        "are provisional.",
        done, schemes * summary.run.alignment.sequences() * summary.run.alignment.columns());
}

void add_verdict(Summary& summary, const StoreReader& store) {
    Section verdict{kVerdict, "Verdict"};
    std::vector<std::string>& text = verdict.text;
    if (summary.partial) text.push_back(unfinished_sentence(summary));
    const std::string criteria = criteria_sentence(summary.run);
    const std::optional<Scheme> scheme = ranking_scheme(summary);
    if (!scheme) {
        text.emplace_back("There is no verdict yet: no residue has been predicted.");
        if (!criteria.empty()) text.push_back(criteria);
        summary.sections.insert(summary.sections.end(),
                                {{"calibration"}, choice_section(summary, {}, 0), verdict});
        return;
    }
    const auto [entries, ranking] = rank_under(summary, store, *scheme);
    const Entry& best = entries.front();
    const Section choice = choice_section(summary, entries, ranking.columns);
    const Section calibration =
        calibration_section(store, summary.run, summary.run.models[best.model], *best.scheme);
    verdict.fields = ranking_fields(entries, *scheme, ranking, summary.run.alignment.columns());

    text.push_back(ranking_sentence(entries, ranking.columns, summary.run.models.size()));
    text.push_back(basis_sentence(*scheme));
    add_reservations(text, summary, entries, ranking);
    if (!criteria.empty()) text.push_back(criteria + surest_sentence(entries));
    if (first_text(choice) != best.label)
        text.push_back(fmt::format("Without -m, esr asr, simulate and report take {}.", choice.text.front()));
    text.push_back(calibration.text.front());
    if (const auto gaps = read_gap_validation(store, best.label)) text.push_back(gap_sentence(*gaps));
    text.push_back(suspects_sentence(best));
    text.emplace_back(
        "Calibrated tips do not prove calibrated ancestors. In Sennett and Theobald's simulations, wrong "
        "models stayed calibrated at the tips while they overstated the probabilities of ancestors.");
    summary.sections.insert(summary.sections.end(), {calibration, choice, verdict});
}

const Section& find_verdict(const Summary& summary) { return find_section(summary, kVerdict); }

std::size_t first_ranked(const Summary& summary) {
    return choose_model(summary, first_text(find_verdict(summary)));
}

std::string choice_note(const Summary& summary) {
    return fmt::format("{}taking {}; -m chooses another",
                       summary.partial
                           ? "warning: the store's run is unfinished, so the choice of model is provisional: "
                           : "",
                       find_section(summary, kChoice).text.at(0));
}

std::size_t choose_model(const Summary& summary, const std::string& label) {
    const std::vector<StoredModel>& models = summary.run.models;
    const Section& choice = find_section(summary, kChoice);
    const std::string wanted = !label.empty() || choice.fields.empty() ? label : first_text(choice);
    const auto found = std::ranges::find_if(models, [&](const StoredModel& model) {
        return model.label == wanted || model.start.name == wanted;
    });
    if (found != models.end() && found->fit) return found - models.begin();
    if (found != models.end() || wanted.empty())
        throw InputError("the fit has not ended yet: run the esr cv command again, or wait for it");
    std::vector<std::string> labels(models.size());
    std::ranges::transform(models, labels.begin(), &StoredModel::label);
    throw InputError(
        fmt::format("the store has no model {}; it has {}", quote(wanted), fmt::join(labels, ", ")));
}

}  // namespace esr
