#include "workflows/long_branch.hpp"

#include "cli/commands.hpp"
#include "engine/core/error.hpp"
#include "io/formats/text.hpp"
#include "io/tables/long_branch_tables.hpp"

namespace esr::cli {
namespace {

std::vector<std::string> items_of(const std::string& option, const std::vector<std::string>& values) {
    std::vector<std::string> items = split_lists(values);
    if (items.empty() && !values.empty()) throw InputError(option + " lists nothing");
    return items;
}

std::vector<TreeMethod> parse_methods(const std::vector<std::string>& values) {
    std::vector<std::string_view> names(kTreeMethodNames.begin(), kTreeMethodNames.end());
    names.emplace_back("all");
    std::vector<TreeMethod> methods;
    for (const std::string& item : items_of("--methods", values)) {
        const std::size_t place = one_of("--methods", item, names);
        for (std::size_t method = 0; method < kTreeMethodNames.size(); ++method)
            if (method == place || place == kTreeMethodNames.size())
                methods.push_back(static_cast<TreeMethod>(method));
    }
    return methods;
}

}  // namespace

void run_long_branch(CommandLine& line) {
    ProcessFiles process;
    LongBranchOptions options;
    std::vector<std::string> ratios, methods, matrices, counts;
    bool json = false;
    add_process(line, process,
                "With your tree, the data's model with its values (default: JTT+G8{0.5}); with a store, "
                "which of its fits");
    line.add("--long", &options.long_names, "NAME,...",
             "In your tree, the tips or nodes with long branches (default: the two longest branches)");
    line.add("--data", &matrices, "JTT,mtMAM", "On the paper's tree, the data's matrix (default: both)");
    line.add("--long-branches", &counts, "1,2",
             "On the paper's tree, how many branches are long (default: both)");
    line.add(
        "--ratios", &ratios, "R,...",
        "Multiply the long branches by these (default: the paper's eight, from 5 to 70; in your tree, 1)");
    line.add("--methods", &methods, "NAME,...",
             "ml, bootstrap, bayes-one-rate, bayes-uniform, bayes-exponential or all (default: all; in your "
             "tree, ml)");
    line.add("--refit", &options.refit, "MODEL",
             "Infer the trees under this (default: JTT+G8; in your tree, the data's model with its rates "
             "estimated)");
    line.add("--length", &options.columns, "N",
             "Columns (default: 1000; in your tree, the store's with its gaps, or 300)");
    line.add("--replicates", &options.replicates, "N",
             "Families in each cell; a finished study can be given more");
    line.add("--starts", &options.starts, "N", "Starting trees in each round of a search");
    line.add("-b,--bootstrap", &options.bootstraps, "N", "Bootstrap replicates of each family");
    line.add("--runs", &options.runs, "N", "Independent runs of each Bayesian analysis");
    line.add("--samples", &options.samples, "N", "Trees from each run, one a generation");

    line.add("--seed", &options.seed, "N",
             "Of the families and the methods; the paper's tree does not depend on it");
    add_study_output(line, options.output, json,
                     "Keep the replicates and findings in this store, to resume and for esr report");
    line.add_run_options();
    const Context& context = line.parse();

    options.methods = parse_methods(methods);
    options.refit_options.definitions_path = process.definitions_path;
    for (const std::string& item : items_of("--ratios", ratios)) {
        const std::optional<double> ratio = to_number(item);
        if (!ratio) throw InputError("--ratios takes numbers, and " + quote(item) + " is none");
        options.ratios.push_back(*ratio);
    }
    for (const std::string& item : items_of("--data", matrices))
        options.matrices.emplace_back(equals_any_case(item, "JTT")     ? "JTT"
                                      : equals_any_case(item, "mtMAM") ? "mtMAM"
                                                                       : item);
    for (const std::string& item : items_of("--long-branches", counts))
        options.long_counts.push_back(1 + static_cast<int>(one_of("--long-branches", item, {"1", "2"})));

    if (process.store.empty() && process.tree_path.empty() && process.model.empty() && !process.tree_number)
        return print_findings(findings_of(study_long_branches(context, options)), json);
    if (process.store.empty() && process.model.empty()) {
        process.model = kLongBranchModel;
        context.note("with no -m, the families evolve under the paper's " + process.model);
    }
    print_findings(findings_of(study_long_branches(context, read_process(context, process), options)), json);
}

}  // namespace esr::cli
