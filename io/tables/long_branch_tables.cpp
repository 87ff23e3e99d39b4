#include "io/tables/long_branch_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/core/tree_edit.hpp"
#include "engine/search/support.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/tables/words.hpp"

namespace esr::inline tables {
namespace {

using Cells = std::vector<std::size_t>;

constexpr std::array kMethodWords{"maximum likelihood", "the bootstrap consensus", "Bayes with one rate",
                                  "Bayes with uniform lengths", "Bayes with exponential lengths"};

std::size_t method_count(const LongBranchResults& results) { return results.study.inference.methods.size(); }

std::string method_name(const LongBranchResults& results, std::size_t method) {
    return std::string(
        kTreeMethodNames.at(static_cast<std::size_t>(results.study.inference.methods[method])));
}

std::string method_words(const LongBranchResults& results, std::size_t method) {
    return kMethodWords.at(static_cast<std::size_t>(results.study.inference.methods[method]));
}

Cells all_cells(const LongBranchResults& results) {
    return counting<std::size_t>(results.study.cells.size());
}

/// The cells of each series, by rising ratio.
std::vector<Cells> by_series(const LongBranchResults& results) {
    const std::vector<LongBranchCell>& cells = results.study.cells;
    std::vector<Cells> series;
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
        if (cell == 0 || cells[cell].series != cells[cell - 1].series) series.emplace_back();
        series.back().push_back(cell);
    }
    return series;
}

std::vector<TreeScore> pooled(const LongBranchResults& results, const Cells& cells, std::size_t method) {
    std::vector<TreeScore> scores;
    for (const std::size_t cell : cells)
        std::ranges::copy(results.scores_of(cell, method), std::back_inserter(scores));
    return scores;
}

std::string share_words(int count, int trials) {
    const Estimate share = estimate_share(count, trials);
    return fmt::format("{} of {} (95% interval {:.0f} to {:.0f}%)", count, trials, 100 * share.low,
                       100 * share.high);
}

/// A tip's name, or for an inner branch the smaller of its sides.
std::string branch_words(const Tree& tree, int node, const Texts& names) {
    const std::vector<int> tips = tips_by_sequence(tree);
    const bool below = 2 * tip_counts(tree)[node] <= std::ssize(tips);
    Texts side;
    for (const int tip : tips)
        if ((std::ranges::count(path_to_root(tree, tip), node) > 0) == below)
            side.push_back(names[tree.sequence[tip]]);
    if (side.size() == 1) return side.front();
    if (side.size() > 3) side = {side[0], side[1], fmt::format("{} more", side.size() - 2)};
    return "the clade of " + listed(side);
}

std::string long_branch_words(const LongBranchResults& results, const LongBranchTree& truth) {
    return listed(vector_of(truth.long_nodes, [&](int node) {
        return fmt::format("to {} (length {:.3g})", branch_words(truth.tree, node, results.names),
                           truth.tree.length[node]);
    }));
}

Texts own_tree_answer(const LongBranchResults& results, const LongBranchVerdict& verdict) {
    const LongBranchCell& cell = results.study.cells[verdict.cell];
    const TreeTally counts = tally(results.scores_of(verdict.cell, 0));
    const bool one = cell.truth.long_nodes.size() == 1;
    const std::string subject =
        fmt::format("the {} of the long {}{}", one ? "place" : "places", one ? "branch" : "branches",
                    cell.ratio == 1 ? "" : fmt::format(", at {:g} times the length,", cell.ratio));
    Texts text{
        verdict.trust() == Trust::unknown
            ? fmt::format("This study cannot tell whether {} can be trusted: run more replicates.", subject)
            : fmt::format(fmt::runtime(verdict.trust() == Trust::yes
                                           ? "Yes, {} can be trusted, if the model is right."
                                           : "No, {} cannot be trusted."),
                          subject)};
    text.push_back(
        fmt::format("In simulated families of {} columns, {} put the {} {} in the right place in {}. Trust "
                    "takes over {:.0f}%.",
                    results.study.columns, method_words(results, 0), one ? "branch" : "branches",
                    long_branch_words(results, cell.truth), share_words(counts.in_place, counts.trees),
                    100 * kTrustedShare));
    const double distance =
        mean_of(vector_of(results.scores_of(verdict.cell, 0),
                          [](const TreeScore& score) -> double { return score.robinson_foulds; }));
    text.push_back(fmt::format("In the whole tree, it found {:.0f}% of the inner branches.",
                               100 - 50 * distance / (static_cast<double>(results.names.size()) - 3)));
    if (!one && !verdict.parted_cell)
        text.push_back(fmt::format("It wrongly joined long branches in {}.",
                                   share_words(counts.attracted, counts.trees)));
    if (verdict.parted_cell) {
        text.push_back(fmt::format(
            "This tree joins long branches, as attraction would. Where they were truly one branch apart, it "
            "still joined them in {}. "
            "Trust takes under {:.0f}%.",
            share_words(tally(results.scores_of(*verdict.parted_cell, 0)).attracted, counts.trees),
            100 * (1 - kTrustedShare)));
    }
    text.push_back(
        fmt::format("The families evolved under {}, and their trees were inferred under {}. Real sequences "
                    "fit a model less well, "
                    "which can make attraction stronger.",
                    cell.model.name, results.study.inference.model.name));
    return text;
}

/// NaN if every tree is right.
double first_wrong_ratio(const LongBranchResults& results, const Cells& cells, std::size_t method) {
    for (const std::size_t cell : cells) {
        const TreeTally counts = tally(results.scores_of(cell, method));
        if (counts.right < counts.trees) return results.study.cells[cell].ratio;
    }
    return kUndefined;
}

std::string series_words(const LongBranchResults& results, const Cells& cells) {
    double first = kUndefined;
    std::vector<int> right;
    for (std::size_t method = 0; method < method_count(results); ++method) {
        first = std::fmin(first, first_wrong_ratio(results, cells, method));
        right.push_back(tally(results.scores_of(cells.back(), method)).right);
    }
    const LongBranchCell& last = results.study.cells[cells.back()];
    if (std::isnan(first))
        return fmt::format("{}: every tree is right, up to a ratio of {:g}.", last.series, last.ratio);
    const auto [fewest, most] = std::ranges::minmax(right);
    return fmt::format("{}: the first wrong tree is at a ratio of {:g}. At {:g}, {} right of {}.",
                       last.series, first, last.ratio,
                       fewest == most ? fmt::format("each method gets {}", most)
                                      : fmt::format("the methods get from {} to {}", fewest, most),
                       results.scores.front().size());
}

Texts paper_answer(const LongBranchResults& results) {
    const Texts found = vector_of(counting<std::size_t>(method_count(results)), [&](std::size_t method) {
        return fmt::format("{} by {}", tally(pooled(results, all_cells(results), method)).right,
                           method_words(results, method));
    });
    Texts text{
        fmt::format("Of {}, the true tree was found in {}.",
                    counted(results.scores.front().size() * results.scores.size(), "simulated alignment"),
                    listed(found))};
    for (const Cells& cells : by_series(results)) text.push_back(series_words(results, cells));
    text.emplace_back(
        "The tree is not the paper's own. It was drawn as the paper describes, with a fixed seed, so compare "
        "the pattern and not the counts.");
    return text;
}

Section answer_section(const LongBranchResults& results) {
    Section section{"answer", "Answer"};
    if (results.own_tree) {
        constexpr std::array kTrust{"no", "unknown", "yes"};
        const LongBranchVerdict verdict = judge_long_branches(results);
        section.text = own_tree_answer(results, verdict);
        section.table.row().text("trusted", "", kTrust.at(static_cast<std::size_t>(verdict.trust())));
    } else {
        section.text = paper_answer(results);
    }
    int unsettled = 0, sampled = 0;
    for (std::size_t method = 0; method < method_count(results); ++method) {
        const TreeTally counts = tally(pooled(results, all_cells(results), method));
        unsettled += counts.unsettled;
        sampled += is_bayesian(results.study.inference.methods[method]) ? counts.trees : 0;
    }
    if (unsettled > 0)
        section.text.push_back(
            fmt::format("In {} of {} Bayesian analyses the runs disagree, with an ASDSF over {}. More "
                        "--samples may steady those.",
                        unsettled, sampled, kUnsettledAsdsf));
    if (sampled > 0 && results.study.inference.runs == 1)
        section.text.emplace_back("Each Bayesian analysis had one run, so none was checked against another.");
    return section;
}

Table& cell_row(Table& table, const LongBranchCell& cell) {
    const int decimals = cell.ratio == std::round(cell.ratio) ? 0 : 2;
    table.row().text("case", "case", cell.series).number("ratio", "ratio", cell.ratio, decimals);
    int& shown = table.fields[1].decimals;
    shown = std::max(shown, decimals);
    return table;
}

/// Methods side by side.
Table count_table(const LongBranchResults& results, int TreeTally::*count) {
    Table table;
    for (const std::size_t cell : all_cells(results)) {
        cell_row(table, results.study.cells[cell]);
        for (std::size_t method = 0; method < method_count(results); ++method) {
            const std::string name = method_name(results, method);
            table.number(name, name, tally(results.scores_of(cell, method)).*count, 0);
        }
    }
    return table;
}

void add_scores(Table& table, const std::vector<TreeScore>& scores) {
    const TreeTally counts = tally(scores);
    const auto mean = [&](const auto& value) {
        return estimate_mean(
                   vector_of(scores,
                             [&](const TreeScore& score) -> double { return std::invoke(value, score); }))
            .mean;
    };
    table.number("trees", "trees", counts.trees, 0).number("right", "right", counts.right, 0);
    table.number("in_place", "in place", counts.in_place, 0)
        .number("attracted", "attracted", counts.attracted, 0);
    table.number("misleading", "misleading", counts.misleading, 0);
    table.number("robinson_foulds", "mean RF", mean(&TreeScore::robinson_foulds), 2);
    const double lower = mean([](const TreeScore& score) { return score.spr.lower; });
    table.number("spr_lower", "", lower, 2);
    table.number("spr_upper", "mean SPR", mean([](const TreeScore& score) { return score.spr.upper; }), 2);
    table.number("asdsf", "ASDSF", mean(&TreeScore::asdsf), 3).number("unsettled", "", counts.unsettled, 0);
}

Section totals_section(const LongBranchResults& results) {
    Section section{"totals", "Over all ratios"};
    bool exact = true;
    for (const Cells& cells : by_series(results)) {
        for (std::size_t method = 0; method < method_count(results); ++method) {
            const std::vector<TreeScore> scores = pooled(results, cells, method);
            exact &= std::ranges::all_of(scores, &SprDistance::is_exact, &TreeScore::spr);
            section.table.row()
                .text("case", "case", results.study.cells[cells.front()].series)
                .text("method", "method", method_name(results, method));
            add_scores(section.table, scores);
            section.table.number("first_wrong_ratio", "", first_wrong_ratio(results, cells, method));
        }
    }
    if (!exact)
        section.text.emplace_back(
            "Some trees are too far from the truth for an exact SPR distance, and count with an upper "
            "bound.");
    return section;
}

/// The paper's figure 6 takes only the replicates in which both methods find the true tree.
void add_support(Table& table, const LongBranchResults& results, std::size_t cell, std::size_t method) {
    const std::vector<TreeMethod>& methods = results.study.inference.methods;
    const auto bootstrap = std::ranges::find(methods, TreeMethod::bootstrap);
    if (bootstrap == methods.end() || !is_bayesian(methods[method])) return;
    Numbers proportions, posteriors;
    for (const ReplicateScores& replicate : results.scores[cell]) {
        const TreeScore &resampled = replicate[bootstrap - methods.begin()], &sampled = replicate[method];
        if (resampled.robinson_foulds + sampled.robinson_foulds > 0) continue;
        proportions.push_back(resampled.true_support);
        posteriors.push_back(sampled.true_support);
    }
    if (posteriors.empty()) return;
    cell_row(table, results.study.cells[cell]).text("method", "method", method_name(results, method));
    table.number("trees", "trees", posteriors.size(), 0);
    table.estimate("bootstrap", "bootstrap", proportions).estimate("posterior", "posterior", posteriors);
}

void add_distances(Table& table, const LongBranchResults& results, std::size_t cell, std::size_t method) {
    std::map<std::pair<std::string, int>, int> counts;
    for (const TreeScore& score : results.scores_of(cell, method)) {
        ++counts[{"robinson_foulds", score.robinson_foulds}];
        ++counts[{"spr", score.spr.upper}];
    }
    for (const auto& [key, count] : counts) {
        cell_row(table, results.study.cells[cell]).text("method", "method", method_name(results, method));
        table.text("measure", "measure", key.first)
            .number("distance", "distance", key.second, 0)
            .number("trees", "trees", count, 0);
    }
}

Table figures_table(const LongBranchResults& results) {
    const TreeInference& inference = results.study.inference;
    Table table;
    table.row().text("tree", "", results.own_tree ? "own" : "paper").text("model", "", inference.model.name);
    table.number("replicates", "", results.scores.front().size(), 0)
        .number("columns", "", results.study.columns, 0);
    table.number("bootstraps", "", inference.bootstraps, 0).number("runs", "", inference.runs, 0);
    return table.number("samples", "", inference.samples, 0);
}

Table trees_table(const LongBranchResults& results) {
    Table table;
    for (const LongBranchCell& cell : results.study.cells) {
        cell_row(table, cell)
            .text("model", "", cell.model.name)
            .text("long_branches", "", long_branch_words(results, cell.truth));
        table.text("newick", "", format_newick(with_names(cell.truth.tree, {results.names})));
    }
    return table;
}

}  // namespace

Findings findings_of(const LongBranchResults& results) {
    Table cells, distances, support;
    for (const std::size_t cell : all_cells(results)) {
        for (std::size_t method = 0; method < method_count(results); ++method) {
            cell_row(cells, results.study.cells[cell]).text("method", "method", method_name(results, method));
            add_scores(cells, results.scores_of(cell, method));
            add_distances(distances, results, cell, method);
            add_support(support, results, cell, method);
        }
    }
    const std::size_t replicates = results.scores.front().size();
    Sections sections{
        {kFiguresSection, "", {}, figures_table(results)},
        answer_section(results),
        {"right", fmt::format("Right trees, of {}", replicates), {}, count_table(results, &TreeTally::right)},
        {"in_place",
         results.own_tree ? fmt::format("Trees with the long branches in place, of {}", replicates) : "",
         {},
         count_table(results, &TreeTally::in_place)},
        totals_section(results),
        {"cells", "", {}, cells},
        {"distances", "", {}, distances},
        {"trees", "", {}, trees_table(results)}};
    if (support.rows > 0) sections.push_back({"support", "", {}, support});
    return {"long-branch", sections};
}

}  // namespace esr::inline tables
