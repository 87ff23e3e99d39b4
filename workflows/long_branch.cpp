#include "workflows/long_branch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/core/error.hpp"
#include "engine/search/search.hpp"
#include "engine/simulate/evolve.hpp"
#include "io/formats/limits.hpp"
#include "io/formats/names.hpp"
#include "io/formats/text.hpp"
#include "io/store/long_branch_records.hpp"
#include "io/tables/long_branch_tables.hpp"
#include "workflows/resources.hpp"
#include "workflows/study_store.hpp"

namespace esr::workflows {
namespace {

constexpr int kPaperColumns = 1000, kOwnColumns = 300;
constexpr int kMostReplicates = 10'000, kMostDraws = 100'000, kMostRuns = 16, kMostStarts = 1000,
              kMostTips = 2000;
constexpr double kMostResidues = 1e8, kMostTasks = 1e6;

/// Sorted and without repeats, so that the order in which they were typed does not make another study.
template <class Value>
std::vector<Value> given_or(const std::vector<Value>& given, const std::vector<Value>& otherwise) {
    const std::set<Value> values(given.begin(), given.end());
    return given.empty() ? otherwise : std::vector(values.begin(), values.end());
}

std::vector<double> ratios_of(const LongBranchOptions& options, const std::vector<double>& otherwise) {
    for (const double ratio : options.ratios) require_range("--ratios", ratio, 0.01, 1000);
    return given_or(options.ratios, otherwise);
}

double longest_branch(const Tree& tree) {
    return *std::max_element(tree.length.begin(), tree.length.end() - 1);
}

std::vector<LongBranchCell> paper_cells(const LongBranchOptions& options) {
    std::vector<LongBranchCell> cells;
    for (const std::string& matrix : given_or(options.matrices, {"JTT", "mtMAM"})) {
        if (matrix != "JTT" && matrix != "mtMAM") throw InputError("--data must be JTT or mtMAM");
        const Model model = parse_model(matrix + "+G8{0.5}");
        for (const int count : given_or(options.long_counts, {1, 2})) {
            require_range("--long-branches", count, 1, 2);
            const LongBranchTree base = paper_tree(count);
            // The paper's "exponents", which MrBayes takes as rates.
            const double rate = matrix == "JTT" ? 0.10 : count == 1 ? 1.04 : 0.60;
            const std::string series = matrix + (count == 1 ? ", one long branch" : ", two long branches");
            for (const double ratio : ratios_of(options, {5, 10, 20, 30, 40, 50, 60, 70})) {
                LongBranchTree truth = lengthened(base, ratio);
                if (const double longest = longest_branch(truth.tree); longest >= kLongestUniform)
                    for (double& length : truth.tree.length) length *= kLongestTrueLength / longest;
                cells.push_back({truth, model, ratio, rate, series});
            }
        }
    }
    return cells;
}

int node_named(const Tree& tree, const std::string& name) {
    const auto same = std::ranges::find(tree.label, name);
    if (same != tree.label.end()) return static_cast<int>(same - tree.label.begin());
    const NameMatch match = match_names(tip_names(tree).names, {name});
    if (match.pairs() == 0 || !match.ambiguity.empty())
        throw InputError(fmt::format("--long: no one tip or node of the tree is called {}", quote(name)));
    return tips_by_sequence(tree)[std::ranges::find(match.tip, 0) - match.tip.begin()];
}

LongBranchTree own_tree(const Tree& tree, const std::vector<std::string>& long_names) {
    const auto tips = static_cast<int>(tips_by_sequence(tree).size());
    require_range("the number of tips", tips, kFewestToSearch, kMostTips);
    if (!std::all_of(tree.length.begin(), tree.length.end() - 1, [](double t) { return t >= 0; }))
        throw InputError("a simulation needs a tree with a length on every branch");
    if (!is_resolved(tree))
        throw InputError(
            "the tree has a node with more than three branches, so no inferred tree could equal it: give a "
            "resolved one, such as esr tree's");
    const Splits lengths = split_lengths(tree);
    const std::vector<Split> splits = node_splits(tree);
    std::set<Split> chosen;
    for (const std::string& value : long_names) {
        // A name may itself hold a comma.
        for (const std::string& name :
             std::ranges::count(tree.label, value) > 0 ? std::vector{value} : split_lists({value})) {
            const Split& split = splits[node_named(tree, name)];
            if (!lengths.contains(split))
                throw InputError(fmt::format("--long: {} is the root, which has no branch", quote(name)));
            chosen.insert(split);
        }
    }
    if (chosen.empty() && !long_names.empty()) throw InputError("--long names no branch");
    if (chosen.empty()) {
        std::vector<Split> longest = vector_of(lengths, &Splits::value_type::first);
        std::ranges::stable_sort(longest, std::greater(),
                                 [&](const Split& split) { return lengths.at(split); });
        chosen = {longest[0], longest[1]};
    }
    return long_branch_tree(lengths, std::vector(chosen.begin(), chosen.end()), tips);
}

std::vector<LongBranchCell> own_cells(const Context& context, const Inputs& process,
                                      const LongBranchOptions& options) {
    const LongBranchTree given = own_tree(process.tree, options.long_names);
    std::vector<LongBranchTree> trees = with_long_branches_apart(given);
    trees.insert(trees.begin(), given);
    std::vector<LongBranchCell> cells;
    double longest = 0;
    for (std::size_t k = 0; k < trees.size(); ++k) {
        const std::string series = k == 0 ? "your tree" : fmt::format("long branches apart, {}", k);
        for (const double ratio : ratios_of(options, {1})) {
            cells.push_back({lengthened(trees[k], ratio), process.only_model(), ratio, 0, series, k > 0});
            longest = std::max(longest, longest_branch(cells.back().truth.tree));
        }
    }
    if (longest > kMaxLength)
        context.note(fmt::format(
            "warning: a branch has {:g} substitutions a site, and no inferred branch can have more than {:g}",
            longest, kMaxLength));
    return cells;
}

Model with_rates_estimated(Model model) {
    SiteRates& rates = model.site_rates;
    rates.estimate_shape = rates.categories > 1;
    rates.estimate_invariable |= rates.invariable > 0;
    if (rates.estimate_shape || rates.estimate_invariable) model.name += ", with its rates estimated";
    return model;
}

/// Completes the study from the options, and runs it.
LongBranchResults run(const Context& context, LongBranchResults results, const Output& output,
                      const LongBranchOptions& options) {
    LongBranchStudy& study = results.study;
    TreeInference& inference = study.inference;
    require_range("--replicates", options.replicates, 1, kMostReplicates);
    require_range("--length", study.columns, 1, kMaxColumns);
    require_range("--bootstrap", inference.bootstraps = options.bootstraps, 1, kMostDraws);
    require_range("--runs", inference.runs = options.runs, 1, kMostRuns);
    require_range("--samples", inference.samples = options.samples, 1, kMostDraws);
    require_range("--starts", inference.starts = options.starts, 1, kMostStarts);

    study.seed = options.seed;
    const Tree& tree = study.cells.front().truth.tree;
    const double tasks = static_cast<double>(study.cells.size()) * options.replicates;
    if (tasks > kMostTasks) throw InputError("the cells times the replicates may be at most 1,000,000");
    if (static_cast<double>(study.columns) * tree.size() > kMostResidues)
        throw InputError("the nodes times the columns may be at most 100,000,000");
    if (!options.refit.empty()) inference.model = read_model(options.refit, options.refit_options).model;
    Random random = random_stream(0);
    const Alignment example =
        tip_alignment(tree, evolve(tree, Partition(study.cells.front().model), study.columns, random));
    plan_memory(context.executor, {{example, tree, inference.model}}, 1000 * tasks, Work::many_fits);

    StudyStore store(
        context,
        output.sparing({options.refit}, InputKind::model).sparing({{options.refit_options.definitions_path}}),
        "long-branch");
    const std::string gist = fmt::format(
        "{} cells of {} columns, seed {}, {} methods under {}, {} starts, {} bootstraps, {} runs of {} "
        "samples",
        study.cells.size(), study.columns, study.seed, inference.methods.size(), inference.model.name,
        inference.starts, inference.bootstraps, inference.runs, inference.samples);
    store.begin(gist, [&](Fingerprint& add) {
        for (const LongBranchCell& cell : study.cells)
            add(cell.truth.tree, cell.truth.long_nodes, cell.model, cell.exponential_rate);
        add(inference.model, inference.methods, inference.starts, inference.bootstraps, inference.runs,
            inference.samples, study.columns, study.gaps, study.seed);
    });
    results.scores = run_replicates(context.executor, study, options.replicates,
                                    store.records(long_branch_format(inference.methods.size()), "families"));
    store.finish(findings_of(results));
    return results;
}

}  // namespace

LongBranchResults study_long_branches(const Context& context, const LongBranchOptions& options) {
    using enum TreeMethod;
    const StopScope scope(context.stop);
    if (!options.long_names.empty())
        throw InputError("--long needs a tree of your own: give -t, or a store of esr cv");
    const TreeInference inference{parse_model("JTT+G8"),
                                  given_or(options.methods, {ml, bootstrap, one_rate, uniform, exponential})};
    const LongBranchStudy study{paper_cells(options), inference, options.columns.value_or(kPaperColumns)};
    return run(context, {study, {"A", "B", "C", "D", "E", "F", "G"}}, options.output, options);
}

LongBranchResults study_long_branches(const Context& context, const Inputs& process,
                                      const LongBranchOptions& options) {
    const StopScope scope(context.stop);
    if (!options.matrices.empty() || !options.long_counts.empty())
        throw InputError(
            "--data and --long-branches are for the paper's tree; for your own, give -m and --long");
    const Alignment& family = process.alignment;
    const bool mimic = family.columns() > 0 && !options.columns;
    const TreeInference inference{with_rates_estimated(process.only_model()),
                                  given_or(options.methods, {TreeMethod::ml})};
    LongBranchStudy study{own_cells(context, process, options), inference,
                          mimic ? family.columns() : options.columns.value_or(kOwnColumns)};
    if (mimic) study.gaps = family.rows;
    if (!mimic && !options.columns)
        context.note(fmt::format(
            "simulating {} columns; the answer depends on that, so give your alignment's with --length",
            kOwnColumns));
    return run(context, {study, family.names, true}, options.output.sparing(process.sources), options);
}

}  // namespace esr::workflows
