#include "cli/commands.hpp"
#include "workflows/export.hpp"

namespace esr::cli {

void run_report(CommandLine& line) {
    PageOptions options;
    std::string store;
    line.add("store", &store, "RUN.h5", "The store", true);
    line.add("-o,--output", &options.output.path, "REPORT.html", "The page to write", true);
    std::vector<std::string> models;
    line.add("-m,--model", &models, "MODEL",
             "Whose ancestors, logos and samples to show (default: the best); more -m add the sites that "
             "change under others to the doubtful ones");
    line.add("--sequences", &options.sequences, "NAME,...",
             "The sequences to sample in figures 4f and 8 (default: three that span the family)");
    line.add("--seed", &options.seed, "N", "For those samples");
    add_root(line, options.nodes);
    add_variations(line, options.variations);
    line.add("--common-names", &options.variations.reading.common_names, "",
             "Leave out those files' further sequences");
    line.add_run_options();
    line.add_redo(options.output);
    const Context& context = line.parse();

    if (!models.empty()) {
        options.model = models.front();
        options.other_models.assign(models.begin() + 1, models.end());
    }
    write_report(context, store, options);
}

}  // namespace esr::cli
