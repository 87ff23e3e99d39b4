

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/iqtree_flags.hpp"
#include "workflows/cross_validate.hpp"

namespace esr::cli {

void run_cv(CommandLine& line) {
    CvOptions options;
    std::vector<std::string> schemes;
    bool paper_models = false;
    InputOptions input(line);
    describe_models(
        line,
        fmt::format(
            "A model, or an .iqtree or .bestModel file to start from; may be repeated (default: {} and {})",
            kDefaultModel, kDefaultMixture));
    line.add("-o,--output", &options.output.path, "RUN.h5",
             "The store; an existing one is resumed or extended", true);
    line.add("--scheme", &schemes, "S,...",
             "site, sequence, sequence-refit, column (default: site,sequence)");
    line.add("--exact", &options.exact, "", "Refit every fold to convergence");
    line.add("--paper-models", &paper_models, "", "Add the six models of Sennett and Theobald");
    line.add("--topology-refits", &options.topology_refits, "", "Let each site fold rearrange the tree too");
    line.add("--posterior", &options.posteriors, "PREFIX.h5",
             "Also predict from the samples of esr mcmc, with the topology held out; may be repeated");
    add_search(line, options.search);
    add_root(line, options.nodes);
    line.add("--sequences", &options.cells.sequences, "NAME,...", "Only these sequences");
    line.add("--columns", &options.cells.columns, "N,N-M,...", "Only these columns, from 1");
    line.add("--folds", &options.cells.folds, "FILE",
             "Only these cells: a name, a tab and a column on each line");
    SummaryOptions shown(line);
    line.add_run_options();
    line.add_redo(options.output);
    const Context& context = line.parse();

    if (!schemes.empty()) options.schemes = parse_schemes(schemes);
    Inputs inputs = read_for_cv(context, input, options, paper_models);
    refuse_outgroup_as_output(context, options.output.path, inputs.alignment, options.output.path);
    shown.print(cross_validate(context, std::move(inputs), options));
}

}  // namespace esr::cli
