#include "io/store/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "engine/core/error.hpp"
#include "engine/studies/ranking.hpp"
#include "io/formats/text.hpp"
#include "io/store/analyses.hpp"
#include "io/store/ancestor_layout.hpp"

namespace esr {
namespace {

constexpr const char* kVerdict = "verdict";
constexpr std::size_t kSuspectsNamed = 3;

struct Entry : RankedModel {
    std::string label;
    const Fit* fit = nullptr;
    const SchemeSummary* scheme = nullptr;

    [[nodiscard]] double total(const std::string& name) const {
        return find_statistic(scheme->statistics, name).total;
    }
};
using Entries = std::vector<Entry>;

/// The fitted models that have predicted some residue under the scheme.
Entries contenders(const Summary& summary, Scheme scheme) {
    Entries entries;
    for (std::size_t index = 0; index < summary.models.size(); ++index) {
        const StoredModel& model = summary.run.models[index];
        const Entry entry{
            {}, model.label, model.fit ? &*model.fit : nullptr, find_scheme(summary.models[index], scheme)};
        if (entry.fit != nullptr && entry.scheme != nullptr && entry.total("residues") > 0)
            entries.push_back(entry);
    }
    return entries;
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

std::string choice_sentence(const Entries& entries, int columns) {
    const std::string& best = entries.front().label;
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

std::string criteria_sentence(const Entries& entries, int columns) {
    const auto least = [&](auto value) { return std::ranges::min_element(entries, {}, value)->label; };
    const std::string by_aic = least([](const Entry& entry) { return aic(*entry.fit); });
    const std::string by_bic = least([&](const Entry& entry) { return bic(*entry.fit, columns); });
    std::string text = by_aic == by_bic ? fmt::format("AIC and BIC both choose {}.", by_aic)
                                        : fmt::format("AIC chooses {}, and BIC {}.", by_aic, by_bic);
    const std::string surest = least([](const Entry& entry) { return -entry.total("average_probability"); });
    if (surest == entries.front().label) return text;
    return text + fmt::format(
                      " {} has the highest average probability, but that measures confidence, and tends to "
                      "favour worse models.",
                      surest);
}

/// It is judged by its mistakes: in a conserved family, one point of accuracy can be half of them.
std::string calibration_sentence(const Entry& best) {
    const double made = best.total("mistakes");
    const double expected = best.total("expected_mistakes");
    const double apart = std::abs(made - expected);
    std::string judgement = "That difference may be chance.";
    if (apart > std::max(1.0, 2 * best.total("expected_mistakes_sd"))) {
        judgement = fmt::format("It is {}{}confident.", apart < 0.1 * expected ? "slightly " : "",
                                made > expected ? "over" : "under");
    }
    return fmt::format(
        "{} got {:.1f}% of {:.0f} residues right, and expected {:.1f}%: {:.0f} mistakes against {:.0f}. {}",
        best.label, 100 * best.total("fraction_correct"), best.total("residues"),
        100 * best.total("average_probability"), made, expected, judgement);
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
    if (std::ranges::any_of(entries, [](const Entry& entry) { return entry.scheme->partial; })) {
        text.push_back(
            fmt::format("It is provisional: not every cell is done, and it covers only the {} residues that "
                        "every ranked model has predicted.",
                        ranking.residues));
    }
    std::vector<std::string> absent;
    for (const StoredModel& model : summary.run.models) {
        if (std::ranges::count(entries, model.label, &Entry::label) == 0) absent.push_back(model.label);
    }
    if (!absent.empty())
        text.push_back(fmt::format("Not ranked, for want of results under that scheme: {}.", listed(absent)));
    const auto unfinished =
        labels_where(entries, [](const Entry& entry) { return !entry.fit->convergence.converged; });
    if (!unfinished.empty())
        text.push_back(fmt::format("The fit did not converge for {}.", listed(unfinished)));
}

std::vector<Field> ranking_fields(const Entries& entries, Scheme scheme, int columns) {
    const auto standing = [&](const Entry& entry) {
        return &entry == entries.data() ? "best" : (entry.worse ? "worse" : "tied");
    };
    return {
        field_of({"model", "model", "The model's label; the best comes first"}, entries, &Entry::label),
        field_of({"scheme", "scheme", "The scheme that the models are ranked on"}, entries,
                 [&](const Entry&) { return scheme_name(scheme); }),
        field_of({"true_lnp", "true LnP", "LnP of the true residues that every model has predicted", {}, 1},
                 entries, &Entry::log_probability),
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

}  // namespace

std::optional<Scheme> ranking_scheme(const Summary& summary) {
    for (const std::size_t wanted : {2, 1}) {
        for (const Scheme scheme : {Scheme::site, Scheme::column, Scheme::sequence_refit, Scheme::sequence}) {
            if (contenders(summary, scheme).size() >= wanted) return scheme;
        }
    }
    return std::nullopt;
}

Section verdict_section(const Summary& summary, const StoreReader& store) {
    Section section{kVerdict, "Verdict"};
    const std::optional<Scheme> scheme = ranking_scheme(summary);
    if (!scheme) {
        section.text = {"There is no verdict yet: no residue has been predicted."};
        return section;
    }
    const Alignment& alignment = summary.run.alignment;
    const Entries unranked = contenders(summary, *scheme);
    std::vector<CellScores> scores;
    for (const Entry& entry : unranked)
        scores.push_back(score_cells(alignment, read_results(store, entry.label, *scheme)));
    const Ranking ranking = rank_models(alignment, scores);
    Entries entries;
    for (const RankedModel& ranked : ranking.models) {
        const Entry& entry = unranked[ranked.model];
        entries.push_back({ranked, entry.label, entry.fit, entry.scheme});
    }
    section.fields = ranking_fields(entries, *scheme, alignment.columns());

    std::vector<std::string>& text = section.text;
    text = {choice_sentence(entries, ranking.columns), basis_sentence(*scheme)};
    add_reservations(text, summary, entries, ranking);
    if (entries.size() > 1) text.push_back(criteria_sentence(entries, alignment.columns()));
    text.push_back(calibration_sentence(entries.front()));
    if (const auto gaps = read_gap_validation(store, entries.front().label))
        text.push_back(gap_sentence(*gaps));
    text.push_back(suspects_sentence(entries.front()));
    text.emplace_back(
        "Calibrated tips do not prove calibrated ancestors. In Sennett and Theobald's simulations, wrong "
        "models "
        "stayed calibrated at the tips while they overstated the probabilities of ancestors.");
    return section;
}

const Section& find_verdict(const Summary& summary) {
    return *std::ranges::find(summary.sections, kVerdict, &Section::name);
}

std::size_t choose_model(const Summary& summary, const std::string& label) {
    const std::vector<StoredModel>& models = summary.run.models;
    const std::vector<Field>& ranking = find_verdict(summary).fields;
    const std::string wanted = !label.empty() || ranking.empty()
                                   ? label
                                   : std::get<std::vector<std::string>>(ranking.front().values).front();
    const auto found = std::ranges::find_if(models, [&](const StoredModel& model) {
        return wanted.empty() ? model.fit.has_value() : model.label == wanted || model.start.name == wanted;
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
