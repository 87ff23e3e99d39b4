#include "io/tables/matrix_tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "engine/analysis/descriptive.hpp"
#include "engine/fit/frequencies.hpp"
#include "engine/studies/matrix_space.hpp"
#include "io/formats/model/model_string.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/formats/tsv.hpp"
#include "io/tables/words.hpp"

namespace esr::inline tables {
namespace {

/// With fewer substitutions than this for the average pair, many of the rarer exchanges are never seen.
constexpr double kFewSubstitutions = 100;
/// The findings hold the values of so many of the most similar matrices.
constexpr std::size_t kNearest = 8;

using Scores = std::vector<MatrixScore>;

double total_columns(const std::vector<FamilyData>& families) {
    return sum_of(vector_of(families, [](const FamilyData& one) { return 1.0 * one.alignment.columns(); }));
}

double total_substitutions(const MatrixEstimate& estimate) {
    return sum_of(vector_of(estimate.fits, &FamilyFit::substitutions));
}

std::string families_text(const std::vector<FamilyData>& families) {
    return fmt::format("{} {}", families.size(), families.size() == 1 ? "family" : "families");
}

Texts absent_letters(const std::vector<FamilyData>& families) {
    StateSet seen = 0;
    for (const FamilyData& family : families) {
        for (const auto& [states, count] : count_states(family.alignment))
            if (count > 0 && single_state(states) != kNone) seen |= states;
    }
    Texts letters;
    for (const char letter : kLetters)
        if ((seen & state_bit(letter)) == 0) letters.emplace_back(1, letter);
    return letters;
}

Texts warnings(const MatrixResults& results) {
    const MatrixEstimate& estimate = results.estimate;
    Texts text;
    if (!estimate.settled()) {
        text.push_back(fmt::format("The matrix has not settled after {}: a higher --rounds goes on with it.",
                                   counted(estimate.rounds.size(), "round")));
    }
    const auto unconverged = std::ranges::count(estimate.fits, false, &FamilyFit::converged);
    if (!estimate.rounds.back().converged)
        text.emplace_back("The last round was still gaining when it was ended.");
    if (unconverged > 0)
        text.push_back(fmt::format("The fit of {} of the families has not converged.", unconverged));
    if (const Texts absent = absent_letters(results.study.families); !absent.empty())
        text.push_back(fmt::format("No family has {}, so those rates mean nothing.", listed(absent)));
    if (total_substitutions(estimate) < kFewSubstitutions * kStatePairs) {
        text.emplace_back(
            "These data are too few to estimate the rarer exchanges, so a standard matrix may suit other "
            "families better.");
    }
    return text;
}

Section figures(const MatrixResults& results) {
    const MatrixEstimate& estimate = results.estimate;
    const std::vector<FamilyData>& families = results.study.families;
    Table table;
    table.row().text("alphabet", "", alphabet_name(families.front().alignment.alphabet));
    table.text("start", "", results.study.start.name);
    table.number("families", "", families.size(), 0).number("columns", "", total_columns(families), 0);
    table.number("substitutions", "", total_substitutions(estimate));
    table.number("log_likelihood", "", estimate.rounds.back().log_likelihood);
    table.number("start_log_likelihood", "", estimate.rounds.front().first_log_likelihood);
    table.number("settled", "", estimate.settled() ? 1 : 0, 0).number("floored", "", estimate.floored, 0);
    table.number("test_families", "", results.test.families.size(), 0);
    return {kFiguresSection, "", {}, table};
}

Section rounds(const MatrixResults& results) {
    const MatrixEstimate& estimate = results.estimate;
    const double columns = total_columns(results.study.families);
    const double gain = estimate.rounds.back().log_likelihood - estimate.rounds.front().first_log_likelihood;
    Section section{"rounds", "The estimate"};
    section.text.push_back(
        fmt::format("From {} with {:.0f} columns and about {:.0f} substitutions, lnL is {:.2f}: {:.2f} above "
                    "that of {} on the first trees, or {:.4f} a column.",
                    families_text(results.study.families), columns, total_substitutions(estimate),
                    estimate.rounds.back().log_likelihood, gain, results.study.start.name, gain / columns));
    if (estimate.floored > 0) {
        section.text.push_back(
            fmt::format("The data show no sign of {} of the {} exchanges, whose rates are at a floor near 0.",
                        estimate.floored, kStatePairs));
    }
    for (const MatrixRound& round : estimate.rounds) {
        section.table.row().number("round", "round", section.table.rows, 0);
        section.table.number("first_log_likelihood", "lnL with its trees", round.first_log_likelihood, 2);
        section.table.number("log_likelihood", "lnL with its matrix", round.log_likelihood, 2);
        section.table.number("correlation", "correlation with the matrix before", round.correlation, 5);
        section.table.number("passes", "passes", round.passes, 0);
    }
    return section;
}

Section rate_models(const MatrixResults& results) {
    Section section{"rate_models", "Rates among sites"};
    const RateModels& models = results.study.rate_models;
    for (int index = 0; index < std::ssize(models); ++index) {
        section.table.row().text("rates", "model", models[index].name);
        section.table.number("families", "families that choose it",
                             std::ranges::count(results.estimate.fits, index, &FamilyFit::rate_model), 0);
    }
    return section;
}

double total(const Scores& scores, auto member) {
    return sum_of(vector_of(scores, [&](const MatrixScore& score) { return 1.0 * score.*member; }));
}

/// The places of all matrices, the highest log-likelihood first.
std::vector<int> by_test(const std::vector<Scores>& scores) {
    std::vector<int> order = counting(scores.size());
    std::ranges::stable_sort(order, std::greater{},
                             [&](int index) { return total(scores[index], &MatrixScore::log_likelihood); });
    return order;
}

int best_rival(const std::vector<Scores>& scores) {
    const std::vector<int> order = by_test(scores);
    return order[0] == 0 ? order[1] : order[0];
}

/// How far the new matrix is ahead of another, in total. The families are the independent units.
struct Lead {
    double value, error, margin;
};

Lead lead_over(const Scores& own, const Scores& other, double MatrixScore::*member) {
    const Numbers leads =
        vector_of(counting(own.size()), [&](int k) { return own[k].*member - other[k].*member; });
    const auto count = static_cast<double>(leads.size());
    const Estimate mean = estimate_mean(leads);
    return {sum_of(leads), std::sqrt(ratio_or_undefined(count * sum_of_squares(leads), count - 1)),
            count * (mean.high - mean.mean)};
}

void add_lead(Table& table, const std::string& name, const Lead& lead) {
    table.number(name, "behind new", lead.value, 1).number(name + "_error", "s.e.", lead.error, 1);
    table.number(name + "_margin", "", lead.margin);
}

std::string lead_sentence(const char* measure, const Lead& lead, const std::string& rival) {
    const std::string size =
        fmt::format("By {}, the new matrix is {:.1f} {} {}", measure, std::abs(lead.value),
                    lead.value >= 0 ? "ahead of" : "behind", rival);
    if (std::isnan(lead.error)) return size + "; one family gives no error.";
    return fmt::format(
        "{}, with a standard error of {:.1f}{}.", size, lead.error,
        std::abs(lead.value) > lead.margin ? "" : ", so these families do not tell them apart");
}

Section test(const MatrixResults& results) {
    const std::vector<Scores>& scores = results.scores;
    const std::vector<NamedMatrix>& matrices = results.test.matrices;
    Numbers chosen(scores.size());
    for (std::size_t family = 0; family < scores[0].size(); ++family) {
        const auto log_likelihood = [&](const Scores& own) { return own[family].log_likelihood; };
        ++chosen[std::ranges::max_element(scores, {}, log_likelihood) - scores.begin()];
    }
    const double held_out = total(scores[0], &MatrixScore::held_out);
    Section section{"test", "On the test families"};
    Table& table = section.table;
    std::size_t unconverged = 0;
    for (const int index : by_test(scores)) {
        const Scores& own = scores[index];
        table.row().text("matrix", "matrix", matrices[index].name);
        table.number("log_likelihood", "lnL", total(own, &MatrixScore::log_likelihood), 1);
        add_lead(table, "lead", lead_over(scores[0], own, &MatrixScore::log_likelihood));
        table.number("families", "families that choose it", chosen[index], 0);
        table.number("held_out", "", held_out, 0);
        table.number("held_out_lnp", "held-out LnP", total(own, &MatrixScore::held_out_lnp), 1);
        add_lead(table, "held_out_lead", lead_over(scores[0], own, &MatrixScore::held_out_lnp));
        table.number("fraction_correct", "correct",
                     ratio_or_undefined(total(own, &MatrixScore::correct), held_out));
        unconverged += std::ranges::count(own, false, &MatrixScore::converged);
    }
    const auto against_best = [&](const char* measure, double MatrixScore::*member) {
        const auto best = std::ranges::max_element(scores.begin() + 1, scores.end(), {},
                                                   [&](const Scores& own) { return total(own, member); });
        return lead_sentence(
            measure, lead_over(scores[0], *best, member),
            matrices[best - scores.begin()].name + (scores.size() > 2 ? ", the best of the others" : ""));
    };
    section.text = {against_best("lnL", &MatrixScore::log_likelihood),
                    against_best("the LnP of held-out residues", &MatrixScore::held_out_lnp),
                    fmt::format("It has the highest lnL in {:.0f} of {}, which have {:.0f} columns; {:.0f} "
                                "residues were held out.",
                                chosen[0], families_text(results.test.families),
                                total_columns(results.test.families), held_out)};
    if (unconverged > 0)
        section.text.push_back(fmt::format("{} of the fits have not converged.", unconverged));
    return section;
}

/// Each test family's scores under the new matrix and its best rival.
Section test_by_family(const MatrixResults& results) {
    const int rival = best_rival(results.scores);
    Section section{"test_by_family"};
    for (std::size_t k = 0; k < results.test.families.size(); ++k) {
        const MatrixScore &own = results.scores[0][k], &other = results.scores[rival][k];
        Table& table = section.table.row().text("file", "", results.test.families[k].name);
        table.number("columns", "", results.test.families[k].alignment.columns(), 0);
        table.number("log_likelihood", "", own.log_likelihood).number("held_out", "", own.held_out, 0);
        table.number("held_out_lnp", "", own.held_out_lnp)
            .text("rival", "", results.test.matrices[rival].name);
        table.number("lead", "", own.log_likelihood - other.log_likelihood);
        table.number("held_out_lead", "", own.held_out_lnp - other.held_out_lnp);
    }
    return section;
}

/// The new matrix beside the start, the best rival in the test, and those that are most like it.
void add_values(Sections& sections, const MatrixResults& results) {
    const std::vector<NamedMatrix>& matrices = results.test.matrices;
    std::vector<int> shown = by_likeness(matrices[0].matrix, matrices);
    std::erase(shown, 0);
    const int rival = results.scores.empty() ? 1 : best_rival(results.scores);
    shown.erase(std::remove_if(shown.begin() + std::min(kNearest, shown.size()), shown.end(),
                               [&](int index) { return index != 1 && index != rival; }),
                shown.end());
    Section similar{"similar", "Beside other matrices"}, rates{"exchangeabilities"},
        frequencies{"frequencies"};
    for (const int index : shown) {
        similar.table.row().text("matrix", "matrix", matrices[index].name);
        similar.table.number("correlation", "correlation of exchangeabilities",
                             matrix_correlation(matrices[0].matrix, matrices[index].matrix));
    }
    shown.insert(shown.begin(), 0);
    for (const int index : shown) {
        const SubstitutionClass matrix = with_unit_rate(matrices[index].matrix);
        for (int a = 0; a < kStates; ++a) {
            frequencies.table.row().text("matrix", "", matrices[index].name);
            frequencies.table.text("state", "", {kLetters[a]}).number("value", "", matrix.frequencies[a]);
            for (int b = 0; b < a; ++b) {
                rates.table.row().text("matrix", "", matrices[index].name);
                rates.table.text("pair", "", {kLetters[a], kLetters[b]});
                rates.table.number("value", "", matrix.exchangeabilities[pair_index(a, b)]);
            }
        }
    }
    sections.insert(sections.end(), {similar, rates, frequencies});
}

}  // namespace

Findings findings_of(const MatrixResults& results) {
    Sections sections{figures(results), rounds(results), rate_models(results)};
    add_values(sections, results);
    if (!results.scores.empty()) sections.insert(sections.end(), {test(results), test_by_family(results)});
    if (Texts text = warnings(results); !text.empty())
        sections.push_back({"warnings", "Warnings", std::move(text)});
    return {"matrix", sections};
}

std::string describe_matrix_study(const MatrixStudy& study) {
    return fmt::format("{} of {:.0f} columns on {} trees, from {}, with the rates {}",
                       families_text(study.families), total_columns(study.families),
                       study.families.front().tree.size() > 0 ? "given" : "searched", study.start.name,
                       fmt::join(vector_of(study.rate_models, &Model::name), " "));
}

void write_family_trees(std::ostream& out, const MatrixResults& results) {
    for (std::size_t index = 0; index < results.estimate.fits.size(); ++index) {
        const Tree& fitted = results.estimate.fits[index].tree;
        const std::vector<std::string>& names = results.study.families[index].alignment.names;
        const auto label = [&](int row) { return row == kNone ? "" : names[row]; };
        Tree tree{fitted.parent, fitted.length, vector_of(fitted.sequence, label), fitted.sequence};
        tree.length.back() = kUndefined;
        out << format_newick(tree) << '\n';
    }
}

void write_family_table(std::ostream& out, const MatrixResults& results) {
    TsvWriter table(out, "file sequences columns rates fitted_rates tree_length log_likelihood");
    for (std::size_t index = 0; index < results.estimate.fits.size(); ++index) {
        const FamilyData& family = results.study.families[index];
        const FamilyFit& fitted = results.estimate.fits[index];
        // Without the leading +, which would make a spreadsheet see a formula.
        const auto rates_of = [](const std::string& model) {
            return model.find('+') == std::string::npos ? "uniform" : model.substr(model.find('+') + 1);
        };
        const RateModels& models = results.study.rate_models;
        table.row(family.name, family.alignment.sequences(), family.alignment.columns(),
                  rates_of(models[fitted.rate_model].name),
                  rates_of(fixed_model_string(family_model(models.front().classes.front(), fitted.rates))),
                  total_length(fitted.tree), fitted.log_likelihood);
    }
}

}  // namespace esr::inline tables
