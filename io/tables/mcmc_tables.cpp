#include "io/tables/mcmc_tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "engine/core/rooting.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/tables/words.hpp"
#include "models/vectors.hpp"

namespace esr::inline tables {
namespace {

constexpr double kWellSupported = 0.95;
/// The report draws so many quantities, each at so many samples of a run at most.
constexpr std::size_t kMostTraces = 4;
constexpr int kMostTracePoints = 400;

/// A figure that is undefined counts as the worst.
const Quantity& least_sampled(const RunSummary& summary) {
    return *std::ranges::min_element(summary.quantities, {},
                                     [](const Quantity& one) { return std::fmax(one.effective_size, 0); });
}

const Quantity& least_agreed(const RunSummary& summary) {
    return *std::ranges::max_element(summary.quantities, {},
                                     [](const Quantity& one) { return std::fmin(one.r_hat, INFINITY); });
}

std::string prior_words(const LengthPrior& prior) {
    if (prior.kind == LengthPrior::Kind::uniform)
        return fmt::format("each branch's length is uniform up to {}", prior.value);
    return fmt::format("{} length is exponential with mean {:g}",
                       prior.kind == LengthPrior::Kind::exponential ? "each branch's" : "the tree's",
                       1 / prior.value);
}

bool has_data(const Alignment& alignment) {
    return std::ranges::any_of(alignment.rows, [](const std::string& row) {
        return row.find_first_not_of('-') != std::string::npos;
    });
}

Section figures(const McmcResults& results) {
    const RunSummary& summary = results.summary;
    const Alignment& alignment = results.posterior.alignment;
    Tree consensus = results.consensus;
    const std::vector<double> support = values_by_node(consensus, split_probabilities(summary.splits));
    for (int node = 0; node < consensus.size(); ++node) {
        if (consensus.is_tip(node)) consensus.label[node] = alignment.names[consensus.sequence[node]];
        if (!std::isnan(support[node])) consensus.label[node] = fmt::format("{:.3f}", support[node]);
    }
    Section section{kFiguresSection};
    section.table.row()
        .text("model", "", results.posterior.partition.name)
        .number("sequences", "", alignment.sequences(), 0)
        .number("columns", "", alignment.columns(), 0)
        .number("runs", "", results.settings.runs, 0)
        .number("chains", "", results.settings.chains, 0)
        .number("generations", "", results.generations(), 0)
        .number("samples", "", summary.used.end, 0)
        .number("burn_in", "", summary.used.first, 0)
        .number("converged", "", summary.converged ? 1 : 0, 0)
        .number("asdsf", "", summary.agreement.asdsf)
        .number("largest_split_sd", "", summary.agreement.largest_sd)
        .number("least_ess", "", least_sampled(summary).effective_size)
        .number("largest_r_hat", "", least_agreed(summary).r_hat)
        .number("topologies", "", static_cast<double>(summary.topologies.size()), 0)
        .text("tree", "", format_newick(consensus));
    return section;
}

Section sampling(const McmcResults& results) {
    const auto& [alignment, partition, tree, prior, matrices] = results.posterior;
    const auto [first, end] = results.summary.used;
    const ChainSettings& settings = results.settings;
    Texts text{
        fmt::format("{} sequences of {} under {}{}.", alignment.sequences(),
                    counted(alignment.columns(), "column"), partition.name,
                    matrices.empty()
                        ? ""
                        : fmt::format(", averaged over the matrices {}", fmt::join(matrices, ", "))),
        fmt::format("In the prior, {}, and {}.",
                    tree.size() > 0 ? "the topology is the given one" : "all topologies are alike",
                    prior_words(prior)),
        fmt::format("{} of {} and {} generations, with seed {}.", counted(settings.runs, "run"),
                    counted(settings.chains, "chain"), results.generations(), settings.seed),
        fmt::format("Each run has {} samples. The burn-in is the first {}{}, which leaves {} in all.", end,
                    first, first == first_tuned_sample(settings) ? ", from the tuning of the moves" : "",
                    (end - first) * settings.runs)};
    if (!has_data(alignment)) text.emplace_back("There are no data, so these are samples of the prior.");
    return {"sampling", "Sampling", text};
}

Section convergence(const McmcResults& results) {
    const RunSummary& summary = results.summary;
    Section section{"convergence", "Convergence", {convergence_sentence(results)}};
    if (!summary.converged && results.settings.runs > 1) {
        section.text.push_back(
            fmt::format("To go on from these samples, repeat the command with a higher {}.",
                        results.fixed_generations ? "--generations, or without it" : "--max-generations"));
    }
    if (summary.agreement.asdsf > kMostAsdsf) {
        section.text.push_back(
            fmt::format("If the ASDSF has stopped falling, the runs are on different peaks: start again with "
                        "--chains {}.",
                        std::max(4, 2 * results.settings.chains)));
    }
    const auto add = [&](const std::string& test, const std::string& of, double value, const std::string& aim,
                         bool met) {
        section.table.row()
            .text("test", "test", test)
            .text("of", "of", of)
            .number("value", "value", value)
            .text("aim", "aim", aim)
            .text("met", "met", met ? "yes" : "no");
    };
    const auto compared = std::ranges::count_if(summary.splits, &SplitSummary::is_compared);
    if (const double asdsf = summary.agreement.asdsf;
        !std::isnan(asdsf) && results.posterior.tree.size() == 0)
        add("ASDSF", counted(compared, "split"), asdsf, fmt::format("at most {}", kMostAsdsf),
            asdsf <= kMostAsdsf);
    if (compared == 0)
        section.text.emplace_back("No split is in a tenth of any run's trees, so there is no ASDSF.");
    const Quantity &scarce = least_sampled(summary), &apart = least_agreed(summary);
    add("least ESS", scarce.name, scarce.effective_size, fmt::format("at least {}", kLeastEffectiveSize),
        scarce.effective_size >= kLeastEffectiveSize);
    add("largest R-hat", apart.name, apart.r_hat, fmt::format("at most {}", kMostRHat),
        apart.r_hat <= kMostRHat);
    return section;
}

Section parameters(const RunSummary& summary) {
    return {"parameters",
            "Parameters",
            {"Low and high bound the shortest interval that holds 95% of the samples."},
            table_of(summary.quantities, [](Table& table, const Quantity& one) {
                table.text("parameter", "parameter", one.name)
                    .number("mean", "mean", one.marginal.mean)
                    .number("sd", "sd", one.marginal.sd)
                    .number("median", "median", one.marginal.median)
                    .number("low", "low", one.marginal.low)
                    .number("high", "high", one.marginal.high)
                    .number("ess", "ESS", one.effective_size, 1)
                    .number("r_hat", "R-hat", one.r_hat, 3);
            })};
}

Section matrices(const RunSummary& summary) {
    return {"matrices", "Matrices", {}, table_of(summary.matrices, [](Table& table, const MatrixShare& one) {
                table.text("parameter", "parameter", one.value)
                    .text("matrix", "matrix", one.matrix)
                    .number("probability", "probability", one.probability);
            })};
}

std::string topologies_sentence(const McmcResults& results) {
    const auto [first, end] = results.summary.used;
    const std::vector<TopologySummary>& all = results.summary.topologies;
    if (all.size() == 1) return "All samples have one topology.";
    if (std::ssize(all) == std::ptrdiff_t{end - first} * results.settings.runs)
        return "No topology was sampled twice.";
    return fmt::format("The samples have {} topologies, of which the commonest is in {:.3g}% of them.",
                       all.size(), 100 * all.front().probability);
}

Section trees(const McmcResults& results) {
    const RunSummary& summary = results.summary;
    if (results.posterior.tree.size() > 0)
        return {"trees",
                "Trees",
                {"The topology was held, so its branches' probabilities of 1 are no evidence for it."}};
    const int sequences = results.posterior.alignment.sequences();
    const auto supported = std::ranges::count_if(summary.splits, [](const SplitSummary& one) {
        return one.is_inner && one.probability >= kWellSupported;
    });
    return {"trees",
            "Trees",
            {fmt::format("The {} consensus resolves {} of the {} inner branches, {} of them with a "
                         "probability of {} or more.",
                         results.rule == ConsensusRule::majority ? "majority-rule" : "greedy",
                         results.consensus.size() - sequences - 1, sequences - 3, supported, kWellSupported),
             topologies_sentence(results)}};
}

Section moves(const McmcResults& results) {
    return {"moves", "Moves", {}, table_of(results.moves, [](Table& table, const MoveRate& one) {
                table.text("move", "move", one.move)
                    .number("tries", "tries", one.tries, 0)
                    .number("accepted", "accepted", one.rate, 3);
            })};
}

/// As in MrBayes's .parts: a star for each sequence on the side that lacks the first.
std::string pattern_of(const Split& split, int sequences) {
    std::string pattern;
    for (int row = 0; row < sequences; ++row)
        pattern += ((split[row / 64] >> (row % 64)) & 1U) != 0 ? '*' : '.';
    return pattern;
}

Section splits(const McmcResults& results) {
    Section section{"splits"};
    for (const SplitSummary& one : results.summary.splits) {
        if (!one.is_compared()) continue;
        Table& table = section.table.row()
                           .text("split", "", pattern_of(one.split, results.posterior.alignment.sequences()))
                           .number("probability", "", one.probability)
                           .number("sd", "", one.sd)
                           .number("length", "", one.length.median);
        for (std::size_t run = 0; run < one.by_run.size(); ++run)
            table.number(fmt::format("run_{}", run + 1), "", one.by_run[run]);
    }
    return section;
}

/// For the report, which draws the consensus from its midpoint.
Section nodes(const McmcResults& results) {
    const Tree tree = root_at_midpoint(results.consensus);
    const std::vector<double> support = values_by_node(tree, split_probabilities(results.summary.splits));
    return {"nodes", "", {}, table_of(counting(tree.size()), [&](Table& table, int node) {
                table.number("parent", "", tree.parent[node], 0)
                    .number("sequence", "", tree.sequence[node], 0)
                    .text("name", "",
                          tree.is_tip(node) ? results.posterior.alignment.names[tree.sequence[node]] : "")
                    .number("length", "", tree.length[node])
                    .number("probability", "", support[node]);
            })};
}

/// Of the log-likelihood, the tree's length, and the other quantities that mix worst; after the tuning.
Section traces(const McmcResults& results) {
    std::vector<const Quantity*> shown =
        vector_of(results.summary.quantities, [](const Quantity& one) { return &one; });
    std::ranges::stable_sort(shown, {}, [](const Quantity* one) {
        return one->name == "LnL" || one->name == "TL" ? -1 : std::fmax(one->effective_size, 0);
    });
    shown.resize(std::min(shown.size(), kMostTraces));
    const int first = first_tuned_sample(results.settings), end = results.summary.used.end;
    const int step = (end - first - 1) / kMostTracePoints + 1;
    Section section{"traces"};
    for (int run = 0; run < results.settings.runs; ++run) {
        for (int sample = first; sample < end; sample += step) {
            section.table.row()
                .number("run", "", run + 1, 0)
                .number("generation", "", sample * results.settings.sample_every, 0)
                .number("kept", "", sample >= results.summary.used.first ? 1 : 0, 0);
            for (const Quantity* one : shown) section.table.number(one->name, "", one->trace[run][sample]);
        }
    }
    return section;
}

Section checks(const McmcResults& results) {
    return {"checks", "", {}, table_of(results.checks, [](Table& table, const AsdsfCheck& one) {
                table.number("generation", "", one.generation, 0).number("asdsf", "", one.asdsf);
            })};
}

}  // namespace

std::string settings_words(const Posterior& posterior, const ChainSettings& settings) {
    return fmt::format(
        "{} sequences{} under {}{}{}, a prior in which {}, {} of {} at heat {}, a sample every {}, seed {}",
        posterior.alignment.sequences(), has_data(posterior.alignment) ? "" : " without data",
        posterior.partition.name,
        posterior.matrices.empty() ? "" : fmt::format(" over {}", fmt::join(posterior.matrices, ",")),
        posterior.tree.size() > 0 ? " on a held topology" : "", prior_words(posterior.length_prior),
        counted(settings.runs, "run"), counted(settings.chains, "chain"), settings.heat,
        counted(settings.sample_every, "generation"), settings.seed);
}

std::string convergence_sentence(const McmcResults& results) {
    if (results.summary.converged)
        return fmt::format("The runs agree after {} generations.", results.generations());
    if (results.settings.runs == 1)
        return "One run cannot show that it has converged: that takes two that agree.";
    return fmt::format(
        "The runs have not converged in {} generations, so do not rely on these probabilities.",
        results.generations());
}

Findings findings_of(const McmcResults& results) {
    Sections sections{figures(results), sampling(results), convergence(results), trees(results),
                      parameters(results.summary)};
    if (!results.summary.matrices.empty()) sections.push_back(matrices(results.summary));
    sections.insert(sections.end(),
                    {moves(results), splits(results), nodes(results), traces(results), checks(results)});
    return {"mcmc", std::move(sections)};
}

}  // namespace esr::inline tables
