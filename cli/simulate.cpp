#include "workflows/simulate.hpp"
#include "cli/commands.hpp"
#include "engine/core/error.hpp"
#include "io/tables/study_tables.hpp"
#include "workflows/output/files.hpp"

namespace esr::cli {

void run_simulate(CommandLine& line) {
    ProcessFiles process;
    SimulateOptions options;
    bool json = false;
    add_process(line, process,
                "The model with its values, such as LG+G4{0.5}; with a store, which of its fits");
    PartitionPaths partitions;
    add_partitions(line, partitions);
    line.add("--length", &options.columns, "N", "Columns (default: the store's, or 300)");
    line.add("--profiles", &options.profiles, "FILE",
             "Give each column its own frequencies: from a table with a row for each, or from an alignment");
    line.add("--no-gaps", &options.no_gaps, "", "Leave out the gaps of the store's family");
    line.add("--replicates", &options.replicates, "N", "How many families (default: 1, or 10 with --refit)");
    line.add("--seed", &options.seed, "N", "Replicate k depends only on this and on k");
    line.add("--refit", &options.refits, "MODEL",
             "Fit this model to each replicate, and score it against the truth; may be repeated");
    line.add("--fixed-branches", &options.fixed_branches, "", "Refit with the true branch lengths");
    add_nodes(line, options.nodes, "Show the mistakes at these nodes (default: the root)");
    add_study_output(line, options.output, json,
                     "A prefix for .fasta, .ancestors.fasta and .treefile; with --refit, the study's store",
                     "PREFIX");
    line.add_run_options();
    const Context& context = line.parse();

    process.partitions = partitions.options();
    options.refit_options.definitions_path = process.definitions_path;
    if (!options.refits.empty()) {
        const RecoveryResults results = test_models(context, read_process(context, process), options);
        return print_findings(findings_of(results), json);
    }
    if (json || options.fixed_branches || !options.nodes.names.empty() || !options.nodes.clades.empty())
        throw InputError("--json, --fixed-branches, --node and --mrca need --refit");
    check_prefix(options.output.path);
    workflows::simulate(context, read_process(context, process), options);
}

}  // namespace esr::cli
