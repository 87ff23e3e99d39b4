#include <iostream>

#include "cli/commands.hpp"
#include "cli/iqtree_flags.hpp"
#include "io/tables/json_output.hpp"
#include "io/tables/text_output.hpp"
#include "io/tables/tree_tables.hpp"
#include "workflows/output/files.hpp"
#include "workflows/search.hpp"

namespace esr::cli {

void run_tree(CommandLine& line) {
    SearchOptions options;
    bool json = false;
    InputOptions input(line);
    line.add("-o,--output", &options.output.path, "PREFIX",
             "Write PREFIX.treefile, and PREFIX.h5, from which the command resumes", true);
    add_search(line, options.search);
    add_root(line, options.nodes);
    line.add("-b,--bootstrap", &options.replicates, "N",
             "Replicates of the standard bootstrap; also writes PREFIX.contree and PREFIX.boottrees");
    line.add("-B,--fast-bootstrap", &options.fast_replicates, "N",
             "Or of the fast bootstrap, such as 1000, for less than the cost of a second search");
    line.add_json(json);
    line.add_run_options();
    line.add_redo(options.output);
    const Context& context = line.parse();

    check_prefix(options.output.path);
    const Inputs inputs = input.read(context, OwnTree::ignored);
    refuse_outgroup_as_output(context, options.output.path, inputs.alignment, options.output.path + ".h5");
    const SearchResults results = workflows::search(context, inputs, options);
    const Sections sections = search_sections(results);
    std::cout << (json ? fit_json(results.fit, inputs.alignment, sections)
                       : tables_text(sections) + fit_text(results.fit, inputs.alignment));
}

void run_models(CommandLine& line) {
    bool json = false;
    InputOptions input(line);
    std::erase_if(line.options, [](const Option& option) {
        return option.names == "-m,--model" || option.names == "--fixed-model";
    });
    line.add_json(json);
    line.add_run_options();
    const Context& context = line.parse();

    input.files.models = {kAutoModel};
    const Section section = screen_section(screen(context, input.read(context, OwnTree::optional)));
    std::cout << (json ? sections_json : tables_text)({section});
}

void run_distance(CommandLine& line) {
    std::string first, second;
    bool json = false;
    line.add("first", &first, "FILE", "A tree", true);
    line.add("second", &second, "FILE", "Another, with the same tips", true);
    line.add_json(json, "Print JSON");
    const Context& context = line.parse();

    const Section section = distance_section(tree_distance(context, first, second));
    std::cout << (json ? sections_json : tables_text)({section});
}

}  // namespace esr::cli
