#include "workflows/mcmc.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/iqtree_flags.hpp"
#include "io/tables/mcmc_tables.hpp"

namespace esr::cli {
void run_mcmc(CommandLine& line) {
    McmcOptions options;
    ChainSettings& chains = options.chains;
    McmcWords words;
    bool json = false;
    InputOptions input(line);
    std::erase_if(line.options, [](const Option& option) { return option.names == "--fixed-branches"; });
    std::ranges::find(line.options, "-t,--tree", &Option::names)->help = "Hold this tree's topology";
    line.add("-o,--output", &options.output.path, "PREFIX",
             "Write PREFIX.con.tre and MrBayes's other files, and PREFIX.h5, from which the command resumes",
             true);
    line.add("--matrices", &words.matrices, "NAME,...",
             "Average over these matrices; mixed stands for MrBayes's ten");
    line.add("--length-prior", &words.length_prior, "KIND",
             "gammadir:RATE for the tree's length (0.1), or for each branch uniform:MOST (10) or "
             "exponential:RATE (10)");
    line.add("--no-data", &options.no_data, "", "Sample the prior");
    line.add("--runs", &chains.runs, "N", "Independent runs");
    line.add("--chains", &chains.chains, "N", "Chains in each run, of which all but one are heated");
    line.add("--heat", &chains.heat, "X", "Heated chain k has the likelihood to the power 1 / (1 + k X)");
    line.add("--generations", &options.generations, "N", "Run for so many, rather than until the runs agree");
    line.add("--max-generations", &options.most_generations, "N",
             fmt::format("Or stop here if they still do not (default: {})", kDefaultMostGenerations));
    line.add("--sample-every", &chains.sample_every, "N", "Generations from one sample to the next");
    line.add("--burn-in", &options.burn_in, "PERCENT",
             "Leave so many of each run's first samples out of the summaries");
    line.add("--consensus", &words.consensus, "WORD", "majority, or greedy to add the rarer splits that fit");
    line.add("--seed", &chains.seed, "N", "The samples depend on this, and not on the threads or ranks");
    line.add_json(json);
    line.add_run_options();
    line.add_redo(options.output);
    const Context& context = line.parse();

    words.apply_to(options);
    const Inputs inputs = input.read(context, OwnTree::ignored);
    refuse_outgroup_as_output(context, options.output.path, inputs.alignment, options.output.path + ".h5");
    print_findings(findings_of(sample_posterior(context, inputs, options)), json);
}

}  // namespace esr::cli
