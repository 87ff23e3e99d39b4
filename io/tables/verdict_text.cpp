#include "io/tables/verdict_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "io/tables/part_tables.hpp"
#include "io/tables/weights_text.hpp"
#include "io/tables/words.hpp"
#include "models/vectors.hpp"

namespace esr::inline tables {
namespace {

constexpr std::size_t kSuspectsNamed = 3;

struct Entry : RankedModel {
    std::string label;
    const Fit* fit = nullptr;  ///< Null for a posterior.
    const SchemeSummary* scheme = nullptr;
};
using Entries = std::vector<Entry>;

std::string ranking_sentence(const Entries& entries, int columns, const Summary& summary) {
    const std::string& best = entries.front().label;
    if (entries.size() == 1 && summary.models.size() > 1)
        return fmt::format("The models cannot be compared yet: only {} has enough results.", best);
    if (entries.size() == 1) {
        return fmt::format(
            "Only {} was tested. To choose a model, run again with more -m, or with --paper-models.", best);
    }
    if (columns < kLeastColumnsToCompare) {
        return fmt::format(
            "The models cannot be told apart: "
            "that takes at least {} columns that all of them have predicted.",
            kLeastColumnsToCompare);
    }
    Texts tied;
    for (const Entry& entry : std::span(entries).subspan(1))
        if (!entry.worse) tied.push_back(entry.label);
    // The rest of the cells, or a model that has not begun, may well overturn it.
    if (summary.partial) {
        return fmt::format(
            "So far {} predicts the true residues best, {}. That is no choice of model yet.", best,
            tied.empty() ? fmt::format("ahead of {} by {:.1f} in log-probability (standard error {:.1f})",
                                       entries[1].label, -entries[1].difference, entries[1].standard_error)
                         : "but it cannot be told apart from " + listed(tied));
    }
    if (const auto& sampled = summary.run.models[entries.front().model].posterior;
        sampled && !sampled->runs_agreed) {
        return fmt::format(
            "{} predicts the true residues best, but its runs never agreed. That is no choice of model yet.",
            best);
    }
    if (!tied.empty()) {
        return fmt::format(
            "{} predicts the true residues best, but it cannot be told apart from {} on this family. Use {}, "
            "and treat as doubtful any site where their ancestors differ.",
            best, listed(tied), tied.size() == 1 ? "either" : "any of them");
    }
    const bool held_out = entries.front().scheme->scheme != Scheme::sequence;
    return fmt::format(
        "{} {}. It predicts the true residues best, "
        "ahead of {} by {:.1f} in log-probability (standard error {:.1f}).",
        held_out ? "Use" : "Until a held-out run says otherwise, use", best, entries[1].label,
        -entries[1].difference, entries[1].standard_error);
}

/// Empty unless a tied model has its ancestors.
std::string ancestors_sentence(const Entries& entries) {
    Texts differences;
    for (const Entry& entry : entries) {
        if (std::isnan(entry.mean_ancestor_difference)) continue;
        differences.push_back(fmt::format("{}'s in {:.1f} residues on average ({:.0f} at most)", entry.label,
                                          entry.mean_ancestor_difference, entry.most_ancestor_difference));
    }
    if (differences.empty()) return "";
    return fmt::format(" An ancestor under {} differs from {}. esr asr with one -m for each lists the sites.",
                       entries.front().label, listed(differences));
}

std::string basis_sentence(Scheme scheme, const Entries& entries, const Run& run) {
    if (std::ranges::count(entries, nullptr, &Entry::fit) > 0)
        return posterior_basis(run, vector_of(entries, &Entry::model));
    switch (scheme) {
        case Scheme::sequence:
            return "This verdict is not held out: it rests on the sequence scheme, where each residue helped "
                   "fit the model that predicts it. That favours models with many parameters. "
                   "Run --scheme site before you rely on it.";
        case Scheme::sequence_refit:
            return "This verdict is only partly held out: under sequence-refit each sequence helped fit its "
                   "own branch. Run --scheme site before you rely on it.";
        default:
            return fmt::format(
                "This verdict is held out: under the {} scheme the model was refitted without the residue "
                "that it had to predict.",
                scheme_name(scheme));
    }
}

/// Every fit is to all the data, so these need no predictions. Empty with fewer than two fits.
std::string criteria_sentence(const Run& run, const Verdict& verdict) {
    const std::size_t fitted = verdict.fitted.size();
    if (fitted < 2) return "";
    const std::string &by_aic = run.models[verdict.by_aic].label, &by_bic = run.models[verdict.by_bic].label;
    return (std::ranges::any_of(run.models, &RunModel::awaits_fit)
                ? fmt::format("Of the {} models fitted so far, ", fitted)
                : "") +
           (by_aic == by_bic ? fmt::format("AIC and BIC both choose {}.", by_aic)
                             : fmt::format("AIC chooses {}, and BIC {}.", by_aic, by_bic));
}

/// Empty unless it is another model than the best.
std::string surest_sentence(const Entries& entries) {
    const auto surest = std::ranges::max_element(entries, {}, &Entry::average_probability);
    if (surest == entries.begin()) return "";
    return fmt::format(
        " {} has the highest average probability, but that measures confidence, "
        "and tends to favour worse models.",
        surest->label);
}

Section choice_section(const Run& run, const std::optional<Choice>& choice) {
    constexpr std::array kBases{"ranking", "bic", "only_fit"};
    if (!choice) return {"choice"};
    Table table;
    table.row().put({"model", "", "The model that asr, simulate and report take without -m"},
                    run.models[choice->model].label);
    table.put({"basis", "", "ranking, bic or only_fit"}, kBases.at(static_cast<int>(choice->basis)));
    return {"choice", "", {describe_choice(run, *choice)}, table};
}

Section calibration_section(const Entry& best, const Calibration& found) {
    constexpr std::array kJudgements{"untested", "consistent", "overconfident", "underconfident"};
    const char* judgement = kJudgements.at(static_cast<int>(found.judgement));
    const SchemeSummary& scheme = *best.scheme;
    const double made = scheme.total("mistakes");
    const double expected = scheme.total("expected_mistakes");
    std::string text = fmt::format(
        "{} got {:.1f}% of {:.0f} residues right, and expected {:.1f}%: {:.0f} mistakes against {:.0f}. ",
        best.label, 100 * scheme.total("fraction_correct"), scheme.total("residues"),
        100 * scheme.total("average_probability"), made, expected);
    if (found.judgement == Judgement::untested) {
        text +=
            "That difference is not tested yet: esr cv does so at its end. "
            "Repeat its command, or wait for it.";
    } else {
        text += fmt::format(
            "If the model were true{} it would make about {:.0f}, with a standard deviation of {}{:.1f}. ",
            found.refit_cost >= 1 ? ", but its parameters still had to be estimated," : "",
            std::max(0.0, found.mistakes_if_true), found.replicates == 0 ? "at most " : "",
            found.test.deviation);
        if (found.judgement == Judgement::consistent) {
            text +=
                found.test.rejected ? "Its count lies between the two." : "That difference may be chance.";
        } else {
            const bool slight = std::abs(made - expected) < 0.1 * expected;
            text += fmt::format("It is {}{}.", slight ? "slightly " : "", judgement);
        }
    }
    Table table;
    table.row().put({"model", "", "The fitted model that the verdict ranks first"}, best.label);
    table.put({"scheme", "", "The scheme that it is ranked on"}, scheme_name(scheme.scheme));
    table.put({"mistakes", "", "Those of the most probable sequences", 0}, made);
    table.put({"expected_mistakes", "", "The sum of 1 - p(most probable residue)", 1}, expected);
    table.put({"refit_cost", "", "What refitting adds to the difference of those two", 1}, found.refit_cost);
    table.put({"mistakes_if_true", "", "The mistakes to expect if the model were true", 1},
              found.mistakes_if_true);
    table.put({"sd", "", "Their standard deviation; with no replicates, a bound on it", 1},
              found.test.deviation);
    table.put({"replicates", "", "Families that were simulated and fitted", 0}, found.replicates);
    table.put({"p_value", "", "Two-sided"}, found.test.p_value);
    table.put({"judgement", "", "overconfident, underconfident, consistent or untested"}, judgement);
    return {"calibration", "", {text}, table};
}

std::string suspects_sentence(const Alignment& alignment, std::span<const Suspect> suspects) {
    if (suspects.empty()) return "No sequence is predicted far worse than expected.";
    Texts worst;
    for (const Suspect& one : suspects.first(std::min(suspects.size(), kSuspectsNamed)))
        worst.push_back(fmt::format("{} (columns {} to {})", alignment.names[one.sequence],
                                    one.first_column + 1, one.last_column + 1));
    return fmt::format(
        "{} a stretch that is predicted far worse than expected, which often means that it is misaligned. "
        "Check {}{}.",
        suspects.size() == 1 ? "One sequence has" : fmt::format("{} sequences have", suspects.size()),
        listed(worst), suspects.size() > worst.size() ? " first" : "");
}

/// What makes the ranking less than complete.
void add_reservations(Texts& text, const Summary& summary, const Entries& entries, const Ranking& ranking) {
    if (entries.size() > 1 &&
        std::ranges::any_of(entries, [](const Entry& entry) { return entry.scheme->partial; })) {
        text.push_back(fmt::format("It covers only the {} residues that every ranked model has predicted.",
                                   ranking.residues));
    }
    Texts absent, unconverged;
    for (const RunModel& model : summary.run.models) {
        if (std::ranges::count(entries, model.label, &Entry::label) == 0) absent.push_back(model.label);
        if (model.fit && !model.fit->convergence.converged) unconverged.push_back(model.label);
    }
    if (!absent.empty())
        text.push_back(fmt::format("Not ranked, for want of results under that scheme: {}.", listed(absent)));
    if (!unconverged.empty())
        text.push_back(fmt::format("The fit did not converge for {}.", listed(unconverged)));
}

Table ranking_table(const Entries& entries, const Ranking& ranking, int columns) {
    const bool undecided = entries.size() > 1 && ranking.columns < kLeastColumnsToCompare;
    return table_of(entries, [&](Table& table, const Entry& entry) {
        table.put({"model", "model", "The model's label; the best comes first"}, entry.label);
        table.put({"scheme", "scheme", "The scheme that the models are ranked on"},
                  scheme_name(entry.scheme->scheme));
        table.put({"residues", "residues", "Those that every ranked model has predicted", 0},
                  ranking.residues);
        table.put({"true_lnp", "true LnP", "LnP of those true residues", 1}, entry.log_probability);
        table.put({"difference", "difference", "From the best model", 1}, entry.difference);
        table.put({"standard_error", "se", "Of the difference, with columns as the independent units", 1},
                  entry.standard_error);
        const char* standing = table.rows == 1 ? "best" : entry.worse ? "worse" : "tied";
        table.put({"standing", "standing", "best, tied with it, or worse"}, undecided ? "tied" : standing);
        table.put({"aic", "AIC", "-2 lnL + 2k", 1}, entry.fit != nullptr ? aic(*entry.fit) : kUndefined);
        table.put({"bic", "BIC", "-2 lnL + k ln(columns)", 1},
                  entry.fit != nullptr ? bic(*entry.fit, columns) : kUndefined);
        table.put(
            {"ancestor_difference", "",
             "If tied: the mean number of residues in which an ancestor differs from the best model's", 1},
            entry.mean_ancestor_difference);
        table.put({"own_mistakes", "", "Mistakes that the best model does not make", 0}, entry.own_mistakes);
        table.put({"own_mistakes_entropy", "", "The median entropy of their columns"}, entry.own_entropy);
        table.put(
            {"best_models_own_mistakes", "", "The best model's mistakes that this one does not make", 0},
            entry.first_models_own_mistakes);
        table.put({"best_models_own_mistakes_entropy", "", "The median entropy of their columns"},
                  entry.first_models_own_entropy);
    });
}

std::string scheme_sentences(Scheme scheme, const Run& run) {
    const char* rest = run.fixed_branches ? "the alignment itself, and the tree with its given branch lengths"
                                          : "the alignment itself and the tree's topology";
    switch (scheme) {
        case Scheme::sequence:
            return fmt::format(
                "Nothing is refitted: the hidden sequence helped fit every free parameter, "
                "so these figures flatter. Also not held out: {}.",
                rest);
        case Scheme::sequence_refit:
            return fmt::format(
                "The hidden tip's branch length, and the point where it joins its edge, "
                "come from the fit to all data. Also not held out: {}.",
                rest);
        case Scheme::column:
            return fmt::format(
                "Every free parameter is refitted without the column; "
                "each residue is predicted given the rest of that column. Not held out: {}.",
                rest);
        default:
            if (run.topology_refits) {
                return "Every free parameter is refitted without the residue, "
                       "and the topology wherever a near rival overtakes it. "
                       "Not held out: the alignment itself, and the tree that each search starts from.";
            }
            return fmt::format("Every free parameter is refitted without the residue. Not held out: {}.",
                               rest);
    }
}

}  // namespace

Sections verdict_sections(const Summary& summary, const Verdict& verdict) {
    const Run& run = summary.run;
    const Section choice = choice_section(run, verdict.choice);
    const std::string criteria = criteria_sentence(run, verdict);
    Texts text;
    if (summary.partial) text.push_back(unfinished_sentence(summary));
    if (!verdict.scheme) {
        text.emplace_back("There is no verdict yet: no residue has been predicted.");
        if (!criteria.empty()) text.push_back(criteria);
        return {{"calibration"}, choice, {"verdict", "Verdict", text}};
    }
    Entries entries;
    for (const RankedModel& ranked : verdict.ranking.models) {
        const RunModel& model = run.models[ranked.model];
        entries.push_back({ranked, model.label, model.fit ? &*model.fit : nullptr,
                           summary.models[ranked.model].find(*verdict.scheme)});
    }
    const Entry& best = entries.front();
    const auto fitted =
        std::ranges::find_if(entries, [&](const Entry& one) { return verdict.first_fitted == one.model; });
    const Section calibration =
        fitted != entries.end() ? calibration_section(*fitted, verdict.calibration) : Section{"calibration"};
    text.push_back(ranking_sentence(entries, verdict.ranking.columns, summary) + ancestors_sentence(entries));
    text.push_back(basis_sentence(*verdict.scheme, entries, run));
    std::ranges::move(part_sentences(run, verdict), std::back_inserter(text));
    for (const Entry& entry : entries)
        if (entry.fit == nullptr)
            text.push_back(flags_sentence(entry.label, summary.models[entry.model].flags));
    add_reservations(text, summary, entries, verdict.ranking);
    if (!criteria.empty()) text.push_back(criteria + surest_sentence(entries));
    if (verdict.choice && verdict.choice->model != best.model)
        text.push_back(fmt::format("Without -m, esr asr, simulate and report take {}.", choice.text.front()));
    if (best.fit == nullptr)
        text.emplace_back(
            "For ancestors that allow for the posterior's trees, give those to esr asr --trees.");
    if (fitted != entries.end()) {
        text.push_back(calibration.text.front());
        if (const auto& gaps = summary.models[fitted->model].gaps) text.push_back(gap_sentence(*gaps));
    }
    text.push_back(suspects_sentence(run.alignment, best.scheme->suspects));
    text.emplace_back(
        "Calibrated tips do not prove calibrated ancestors. In Sennett and Theobald's simulations, wrong "
        "models stayed calibrated at the tips while they overstated the probabilities of ancestors. "
        "For an ancestor, quote the likely mistakes that esr asr gives.");
    return {calibration,
            choice,
            {"verdict", "Verdict", text, ranking_table(entries, verdict.ranking, run.alignment.columns())}};
}

Section predictor_section(const Run& run, const PredictorComparison& comparison) {
    const Ranking& ranking = comparison.ranking;
    Entries entries;
    Texts tied, outside;
    for (const RankedModel& ranked : ranking.models) {
        const bool is_ours = ranked.model < std::ssize(comparison.models);
        const RunModel* model = is_ours ? &run.models[comparison.models[ranked.model]] : nullptr;
        const std::string& name = comparison.names[ranked.model];
        if (!entries.empty() && !ranked.worse) tied.push_back(name);
        if (!is_ours) outside.push_back(name);
        entries.push_back({ranked, name, model != nullptr && model->fit ? &*model->fit : nullptr,
                           &comparison.summaries[ranked.model]});
    }
    Texts text{fmt::format("On the {} that all have predicted, {} predicts the true ones best",
                           counted(ranking.residues, "residue"), entries.front().label)};
    if (!tied.empty()) {
        text.back() += ", but it cannot be told apart from " + listed(tied);
    } else if (entries.size() > 1) {
        text.back() += fmt::format(", ahead of {} by {:.1f} in log-probability (standard error {:.1f})",
                                   entries[1].label, -entries[1].difference, entries[1].standard_error);
    }
    text.back() += '.';
    const Scheme scheme = comparison.summaries.front().scheme;
    for (const std::size_t model : comparison.models)
        if (const std::string sentence =
                fmt::format("For the store's models, under {}: {}", scheme_name(scheme),
                            not_held_out(scheme, run, run.models[model]));
            std::ranges::count(text, sentence) == 0)
            text.push_back(sentence);
    text.push_back(
        fmt::format("esr cannot tell whether {} had seen these residues, in its input or in its training. If "
                    "so, its figures flatter.",
                    listed(outside)));
    return {"verdict", "Verdict", text, ranking_table(entries, ranking, run.alignment.columns())};
}

std::string describe_choice(const Run& run, Choice choice) {
    constexpr std::array kReasons{
        ", which the store's verdict ranks first",
        ", which has the best BIC of the models that the predictions do not rule out",
        ", the only model that is fitted"};
    const bool among_fits =
        choice.basis == Choice::Basis::ranking &&
        std::ranges::any_of(run.models, [](const RunModel& one) { return one.posterior.has_value(); });
    return run.models[choice.model].label + kReasons.at(static_cast<int>(choice.basis)) +
           (among_fits ? " of the fitted models" : "");
}

std::string unfinished_sentence(const Summary& summary) {
    const Alignment& alignment = summary.run.alignment;
    std::map<Scheme, std::pair<double, double>> cells;
    for (const ModelSummary& model : summary.models) {
        for (const SchemeSummary& scheme : model.schemes) {
            auto& [done, all] = cells[scheme.scheme];
            done += scheme.total("cells_done");
            all += static_cast<double>(alignment.sequences()) * alignment.columns();
        }
    }
    // By scheme, as one that refits nothing is done at once. Rounded down, so that 100% means all.
    Texts shares;
    for (const auto& [scheme, count] : cells) {
        shares.push_back(fmt::format("{:.0f}% of the {} scheme ({:.0f} of {:.0f} cells)",
                                     std::floor(100 * count.first / count.second), scheme_name(scheme),
                                     count.first, count.second));
    }
    return fmt::format(
        "The run is unfinished, or was restricted to some cells: it has done {}. All its results "
        "are provisional.",
        shares.empty() ? "none" : listed(shares));
}

std::string not_held_out(Scheme scheme, const Run& run, const RunModel& model) {
    return (model.posterior ? weights_sentences(*model.posterior) : scheme_sentences(scheme, run)) +
           hidden_states_sentence(run.alignment, scheme);
}

std::string gap_sentence(const GapValidation& validation) {
    if (validation.gaps == 0)
        return "No column mixes residues with gaps, missing ends aside, so there is no indel to infer.";
    const double cells = validation.residues + validation.gaps;
    std::string text;
    if (validation.unconverged_fits > 0) {
        text = fmt::format(
            "The gap model did not converge in {:.0f} of its {} fits, "
            "so treat the ancestors' gaps as doubtful. ",
            validation.unconverged_fits, 1 + kGapFolds);
    }
    text += fmt::format(
        "Asked whether a hidden site of a modern sequence is a residue or a gap, the gap model was right "
        "{:.1f}% of the time ({:.1f}% of residues, {:.1f}% of gaps). "
        "It expected {:.1f}%, and the column's majority gets {:.1f}%.",
        100 * (validation.residues_correct + validation.gaps_correct) / cells,
        100 * validation.residues_correct / validation.residues,
        100 * validation.gaps_correct / validation.gaps, 100 * validation.expected_correct / cells,
        100 * validation.majority_correct / cells);
    return text;
}

}  // namespace esr::inline tables
