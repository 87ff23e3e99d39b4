#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "io/formats/shell.hpp"
#include "io/report/contents.hpp"
#include "io/tables/ancestor_tables.hpp"
#include "io/tables/verdict_text.hpp"
#include "io/tables/weights_text.hpp"
#include "io/tables/words.hpp"

namespace esr::inline report {
namespace {

std::string name_of(const RunModel& model) { return without_folders(model.start.name); }

/// "A was", "A and B were".
std::string with_verb(const Texts& names) { return listed(names) + (names.size() == 1 ? " was" : " were"); }

void add_fits(Texts& text, const Run& run) {
    Texts fitted, given, waiting;
    for (const RunModel& model : run.models) {
        if (model.posterior) continue;
        (!model.fit ? waiting : model.fit->free_parameters > 0 ? fitted : given).push_back(name_of(model));
    }
    const char* tree = run.searched         ? "a tree from a maximum-likelihood search"
                       : run.fixed_branches ? "the given tree, with its branch lengths fixed"
                                            : "the given topology";
    if (!fitted.empty())
        text.push_back(fmt::format("{} fitted by maximum likelihood on {}.", with_verb(fitted), tree));
    for (const RunModel& model : run.models) {
        const Partition& partition = model.start;
        if (!partition.has_parts()) continue;
        constexpr std::array kTies{"shared their branch lengths",
                                   "shared their branch lengths, times a speed for each",
                                   "had branch lengths of their own"};
        text.push_back(fmt::format("Under {}, the {} parts had a model each, and {}.", name_of(model),
                                   partition.blocks.size(),
                                   kTies.at(static_cast<std::size_t>(partition.linkage))));
    }
    if (!given.empty()) text.push_back(fmt::format("{} taken as given, on {}.", with_verb(given), tree));
    if (!waiting.empty()) text.push_back(fmt::format("{} not fitted.", with_verb(waiting)));
}

void add_predictions(Texts& text, const Summary& summary, Scheme scheme) {
    // The models, by what they have predicted.
    std::map<std::string, Texts> models;
    std::string held_out;
    Texts posteriors;
    const Alignment& alignment = summary.run.alignment;
    for (std::size_t model = 0; model < summary.models.size(); ++model) {
        const SchemeSummary* found = summary.models[model].find(scheme);
        if (found == nullptr || found->total("residues") == 0) continue;
        const auto sequences =
            std::ranges::count_if(find_statistic(found->statistics, "residues").by_sequence,
                                  [](double residues) { return residues > 0; });
        const std::string residues = counted(static_cast<std::size_t>(found->total("residues")),
                                             alignment.alphabet == Alphabet::protein ? "residue" : "state");
        const std::string extent = found->partial ? fmt::format("{} in {} of the {} sequences", residues,
                                                                sequences, alignment.sequences())
                                                  : "all " + residues;
        const RunModel& own = summary.run.models[model];
        if (own.posterior) {
            posteriors.push_back(fmt::format(
                "{} predicted {} from {} posterior samples in {}, by Pareto-smoothed importance sampling "
                "(Vehtari et al. 2024). {} {}",
                name_of(own), extent, own.posterior->samples, counted(own.posterior->runs, "run"),
                not_held_out(scheme, summary.run, own),
                flags_sentence(name_of(own), summary.models[model].flags)));
            continue;
        }
        models[extent].push_back(name_of(own));
        held_out = not_held_out(scheme, summary.run, own);
    }
    Texts parts;
    for (const auto& [extent, names] : models)
        parts.push_back(fmt::format("{} predicted {}", listed(names), extent));
    if (!parts.empty()) {
        text.push_back(fmt::format(
            "Under the {} scheme of extant sequence reconstruction (Sennett and Theobald), {}. {}",
            scheme_name(scheme), fmt::join(parts, "; "), held_out));
    }
    text.insert(text.end(), posteriors.begin(), posteriors.end());
}

void add_tests(Texts& text, const Summary& summary, const Verdict& verdict) {
    if (!verdict.scheme) return;
    const Ranking& ranking = verdict.ranking;
    if (ranking.models.size() > 1 && ranking.columns >= kLeastColumnsToCompare) {
        text.push_back(fmt::format(
            "{} models were ranked{} by the log-probability of the {} true residues that each had predicted "
            "under "
            "the {} scheme, with standard errors of the paired differences computed over columns.",
            ranking.models.size(), summary.partial ? ", provisionally," : "", ranking.residues,
            scheme_name(*verdict.scheme)));
    }
    if (verdict.first_fitted && verdict.calibration.replicates > 0) {
        text.push_back(
            fmt::format("The mistakes of {} were tested against those in {} families simulated under it.",
                        name_of(summary.run.models[*verdict.first_fitted]), verdict.calibration.replicates));
    }
}

void add_ancestors(Texts& text, const AncestralResults& results, const RunModel& model) {
    const Ancestors& ancestors = results.ancestors;
    if (has_root(ancestors.tree, results.rooting)) {
        text.push_back(fmt::format("Ancestors are marginal reconstructions under {}. {}", name_of(model),
                                   describe_root(ancestors.tree, results.rooting, results.root_is_fixed)));
    } else {
        text.push_back(
            fmt::format("The tree was not rooted. Its inner nodes are marginal reconstructions under {}.",
                        name_of(model)));
    }
    if (ancestors.presence.validation.gaps > 0) {
        text.push_back(fmt::format(
            "Gaps were inferred under a two-state model with gamma-distributed rates, cross-validated on the "
            "tips in {} blocks of columns{}.",
            kGapFolds,
            ancestors.fragments.empty() ? "" : ", with the missing ends of fragments taken as unknown"));
    }
    text.emplace_back(
        "Likely mistakes were estimated by sampling under a model in which each column has its own profile.");
    Texts others;
    for (const auto& [kind, name] : results.robustness.variations) {
        others.push_back(kind == Variation::Kind::model   ? "under " + name
                         : kind == Variation::Kind::trees ? "on " + other_trees(results.robustness)
                                                          : "in the alignment " + name);
    }
    if (!others.empty()) text.push_back(fmt::format("The reconstruction was repeated {}.", listed(others)));
}

}  // namespace

std::string methods_paragraph(const Contents& contents) {
    const Summary& summary = contents.summary;
    const Alignment& alignment = summary.run.alignment;
    Texts text;
    if (summary.partial) text.push_back(unfinished_sentence(summary));
    text.push_back(fmt::format("An alignment of {}, with {} columns, was analysed with esr {}.",
                               describe_sequences(alignment), alignment.columns(),
                               contents.store.attribute("/", "program_version")));
    add_fits(text, summary.run);
    for (std::size_t scheme = 0; scheme < kSchemeNames.size(); ++scheme)
        add_predictions(text, summary, static_cast<Scheme>(scheme));
    add_tests(text, summary, contents.verdict);
    add_ancestors(text, contents.options.ancestral, summary.run.models[contents.options.model]);
    if (!contents.clouds.empty())
        text.push_back(fmt::format("Samples of {} were drawn with seed {}.",
                                   counted(contents.clouds.size(), "modern sequence"),
                                   contents.options.seed));
    return fmt::to_string(fmt::join(text, " "));
}

}  // namespace esr::inline report
