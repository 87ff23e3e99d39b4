#include "cli/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "io/tables/json_output.hpp"
#include "io/tables/text_output.hpp"

namespace esr::cli {

void add_partitions(CommandLine& line, PartitionPaths& partitions) {
    auto& paths = partitions.paths;
    line.add("-p,--scaled-parts", &paths[1], "FILE",
             "Parts with a model each, on the tree's lengths times a speed for each");
    line.add("-q,--equal-parts", &paths[0], "FILE", "The same, with equal lengths");
    line.add("-Q,--free-parts", &paths[2], "FILE", "The same, with lengths of their own");
}

InputOptions::InputOptions(CommandLine& line, bool with_parts) {
    line.add("-s,--alignment", &files.family.alignment_path, "FILE", "The alignment", !with_parts);
    line.add("-t,--tree", &files.family.tree_path, "FILE",
             "The tree: its topology is kept, and its lengths are a start");
    line.add("-m,--model", &files.models, "MODEL",
             fmt::format("The model, or an .iqtree or .bestModel file to start from (default: {})",
                         kDefaultModel));
    if (with_parts) {
        add_partitions(line, partitions);
        line.add("--3di", &files.path_3di, "FILE",
                 "The same sequences as 3Di states, to be analysed with the amino acids");
        line.add("--linking", &linking, "WORD,...",
                 "How their lengths are tied: free (the default), scaled or equal");
    }
    line.add("--fixed-model", &files.model_options.hold_imported, "",
             "Keep the values of the .iqtree or .bestModel file");
    line.add("--mdef", &files.model_options.definitions_path, "FILE",
             "NEXUS definitions of profiles and models that -m may name");
    line.add("--fixed-branches", &files.fixed_branches, "", "Keep the tree's branch lengths");
    line.add("--tree-number", &files.family.tree_number, "N", "Which tree of a file of several, from 1");
    line.add("--common-names", &files.family.common_names, "",
             "Keep only the names that alignment and tree share");
    line.add("--alphabet", &alphabet, "NAME",
             "protein, or 3di, which a 3Di matrix implies; given, it overrides any guess from the letters");
    line.add("--dots", &dots, "WORD", "gaps, or first: '.' stands for the first sequence's residue");
    line.add("--annotation-rows", &annotation_rows, "WORD",
             "drop or keep the rows that look like a consensus or secondary structure");
    line.add("--keep-excluded", &files.family.reading.keep_excluded, "",
             "Keep the columns that a NEXUS file's EXSET or ELIMINATE excludes");
}

SummaryOptions::SummaryOptions(CommandLine& line) {
    line.add_json(json, "Print the summary as JSON");
    line.add("--totals", &totals, "", "Leave out the figures by sequence");
}

void SummaryOptions::print(const CrossValidation& result) const {
    std::cout << (json ? summary_json : summary_text)(result.summary, result.verdict, !totals);
}

void describe_models(CommandLine& line, std::string help) {
    std::ranges::find(line.options, "-m,--model", &Option::names)->help = std::move(help);
}

void add_search(CommandLine& line, SearchSettings& settings, bool with_seed) {
    if (with_seed) line.add("--seed", &settings.seed, "N", "For the tree search");
    line.add("--starts", &settings.starts, "N",
             "Starting trees in each round of the search; more make it more thorough");
}

void add_root(CommandLine& line, NodeOptions& nodes, const std::string& clade_help) {
    line.add("--outgroup", &nodes.outgroup, "NAME,...",
             "Root halfway along the branch to these sequences: a few that bracket the group, a pattern, or "
             "a file");
    line.add("--midpoint", &nodes.midpoint, "", "Root halfway between the two most distant sequences");
    line.add("--mad", &nodes.mad, "", "Root by minimal ancestor deviation");
    line.add("--keep-root", &nodes.keep_root, "",
             "Take the tree's top node as the root, however many children it has");
    line.add("--mrca", &nodes.clades, "NAME=TIP,TIP", clade_help);
}

void add_nodes(CommandLine& line, NodeOptions& nodes, const std::string& node_help) {
    line.add("--node", &nodes.names, "NAME,...", node_help);
    add_root(line, nodes,
             "The same for the common ancestor of these sequences, with or without NAME=; may be repeated");
}

void add_variations(CommandLine& line, VariationOptions& variations) {
    line.add("--trees", &variations.tree_files, "FILE",
             "Show what changes on these bootstrap or posterior trees, or on the samples in a store of esr "
             "mcmc; may be repeated");
    line.add("--burn-in", &variations.burn_in, "PERCENT",
             "Drop so many of each file's first trees (default: 25 for MrBayes and BEAST, else 0)");
    line.add("--max-trees", &variations.most_trees, "N", "Reconstruct on at most so many of them");
    line.add("--alignments", &variations.alignment_files, "FILE",
             "Show what changes in this other alignment of the sequences; may be repeated");
}

void add_process(CommandLine& line, ProcessFiles& files, const std::string& model_help) {
    line.add("store", &files.store, "RUN.h5", "Take the fitted tree and model from this store of esr cv");
    line.add("-t,--tree", &files.tree_path, "FILE", "Or this tree, with a length on every branch");
    line.add("--tree-number", &files.tree_number, "N", "Which tree of a file of several, from 1");
    line.add("-m,--model", &files.model, "MODEL", model_help);
    line.add("--mdef", &files.definitions_path, "FILE",
             "NEXUS definitions of profiles and models that -m may name");
}

void add_study_output(CommandLine& line, Output& output, bool& json, const std::string& help,
                      const std::string& value_name) {
    line.add("-o,--output", &output.path, value_name, help);
    line.add_json(json);
    line.add_redo(output);
}

void print_findings(const Findings& findings, bool json) {
    std::cout << (json ? findings_json(findings) : findings_text(findings));
}

}  // namespace esr::cli
