#include "cli/commands.hpp"
#include "workflows/export.hpp"

namespace esr::cli {

void run_report(CommandLine& line) {
    PageOptions options;
    std::string store;
    line.add("store", &store, "RUN.h5", "The store", true);
    line.add("-o,--output", &options.output.path, "REPORT.html", "The page to write", true);
    line.add("-m,--model", &options.model, "MODEL",
             "Whose tree, logos and samples to show (default: the best)");
    line.add("--sequences", &options.sequences, "NAME,...",
             "The sequences to sample in figures 4f and 8 (default: three that span the family)");
    line.add("--seed", &options.seed, "N", "For those samples");
    add_root(line, options.nodes);
    line.add_redo(options.output);
    const Context& context = line.parse();

    write_report(context, store, options);
}

}  // namespace esr::cli
