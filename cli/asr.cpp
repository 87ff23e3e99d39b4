#include <fmt/core.h>

#include <iostream>

#include "cli/commands.hpp"
#include "cli/iqtree_flags.hpp"
#include "io/tables/ancestor_tables.hpp"
#include "workflows/output/files.hpp"
#include "workflows/reconstruct.hpp"
#include "workflows/summarise.hpp"

namespace esr::cli {
void run_asr(CommandLine& line) {
    ReconstructOptions options;
    std::string store;
    line.add("store", &store, "RUN.h5", "Take the family and the fit from this store, in place of -s and -t");
    InputOptions input(line);
    for (Option& option : line.options) option.required = false;
    describe_models(
        line,
        fmt::format(
            "The model; more -m show which sites change under others (default: the better of {} and {})",
            kDefaultModel, kDefaultMixture));
    line.add("-o,--output", &options.output.path, "PREFIX",
             "Write PREFIX.state, PREFIX.treefile, PREFIX.smp.fasta and more", true);
    add_nodes(line, options.nodes, "Write sequences for these ancestors or tips (default: every ancestor)");
    line.add("--reference", &options.reference, "NAME",
             "Number doubtful sites and changes by this sequence (default: the first)");
    line.add("--changes", &options.changes, "FROM,TO",
             "List the changes between these two nodes; may be repeated");
    line.add("--branch-changes", &options.branch_changes, "", "List the changes on every branch");
    VariationOptions& variations = options.variations;
    add_variations(line, variations);
    line.add("--fragments", &options.fragments, "NAME,...",
             "Also take these sequences' missing ends as unknown");
    line.add("--complete", &options.complete, "NAME,...",
             "Take these sequences' ends as real; '*' says so of all");
    line.add("--threshold", &options.threshold, "P",
             "An alternative above it enters AltAll, and makes a site doubtful");
    line.add("--samples", &options.samples, "N", "Draw so many sequences for each node");
    line.add("--sample-threshold", &options.sampling.threshold, "P",
             "Draw only residues above this probability");
    line.add("--temperature", &options.sampling.temperature, "T", "Draw in proportion to p^(1/T)");
    line.add("--seed", &options.search.seed, "N", "For the tree search, samples, and ties in parsimony");
    add_search(line, options.search, false);
    line.add("--joint", &options.joint, "", "Also write the joint reconstruction");
    line.add("--parsimony", &options.parsimony, "", "Also write a Fitch parsimony reconstruction");
    line.add("--no-likely-mistakes", &options.no_likely_mistakes, "",
             "Save the time that they take, and write none");
    line.add_run_options();
    line.add_redo(options.output);
    const Context& context = line.parse();

    check_prefix(options.output.path);
    const Inputs inputs = read_family_or_store(context, input, store, variations);
    variations.reading = input.family();
    refuse_outgroup_as_output(context, options.output.path, inputs.alignment);
    const AncestralResults results = workflows::reconstruct(context, inputs, options);
    for (const std::string& sentence : ancestral_sentences(results)) std::cout << printable(sentence) << '\n';
    std::cout << '\n' << format_table(node_table(results, options.threshold)) << '\n';
    for (const std::string& sentence : node_sentences(results)) std::cout << printable(sentence) << '\n';
    for (const Section& section : change_sections(results)) {
        std::cout << '\n' << printable(section.text.front()) << '\n';
        if (section.table.rows > 0) std::cout << format_table(section.table);
    }
    const Section robustness = robustness_section(results, options.threshold);
    if (robustness.table.rows > 0) std::cout << '\n' << format_table(robustness.table);
    for (const std::string& sentence : robustness.text) std::cout << '\n' << printable(sentence) << '\n';
}

}  // namespace esr::cli
