#include "workflows/known.hpp"
#include "cli/commands.hpp"
#include "io/tables/study_tables.hpp"

namespace esr::cli {

void run_known(CommandLine& line) {
    KnownOptions options;
    bool json = false;
    InputOptions input(line, false);
    line.add("--ancestors", &options.ancestors.path, "FILE",
             "The true ancestors, in the alignment's columns and named as the tree's nodes", true);
    line.add("--match", &options.ancestors.matches, "NAME=NODE",
             "The node of a sequence that is named otherwise, such as 21=root; may be repeated");
    line.add("--samples", &options.samples, "N", "Sequences to draw for each ancestor");
    line.add("--seed", &options.seed, "N", "For samples, and for ties in parsimony");
    add_study_output(line, options.output, json, "Keep the findings in this store, for esr report");
    line.add_run_options();
    const Context& context = line.parse();

    options.ancestors.reading = input.family().reading;
    print_findings(findings_of(score_known(context, input.read(context, OwnTree::required), options)), json);
}

}  // namespace esr::cli
