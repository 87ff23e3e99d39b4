#pragma once

// Options that several subcommands share.

#include "cli/command_line.hpp"
#include "engine/search/search.hpp"
#include "workflows/node_options.hpp"
#include "workflows/option_words.hpp"
#include "workflows/summarise.hpp"
#include "workflows/variations.hpp"

namespace esr::cli {

/// -s, -t, -m and the other options on how a family is read.
struct InputOptions : InputWords {
    explicit InputOptions(CommandLine& line, bool with_parts = true);
};

/// --json and --totals, which say how a cross-validation is printed.
struct SummaryOptions {
    bool json = false, totals = false;

    explicit SummaryOptions(CommandLine& line);
    void print(const CrossValidation& result) const;
};

/// Replaces the help of -m, for a command that takes several.
void describe_models(CommandLine& line, std::string help);

/// -q, -p and -Q.
void add_partitions(CommandLine& line, PartitionPaths& partitions);
/// --starts, and --seed unless the command has its own.
void add_search(CommandLine& line, SearchSettings& settings, bool with_seed = true);
/// The rooting options and --mrca. `add_nodes` adds --node too.
void add_root(CommandLine& line, NodeOptions& nodes,
              const std::string& clade_help = "Name the common ancestor of these sequences; may be repeated");
void add_nodes(CommandLine& line, NodeOptions& nodes, const std::string& node_help);
/// --trees, --alignments and their settings.
void add_variations(CommandLine& line, VariationOptions& variations);
void add_process(CommandLine& line, ProcessFiles& files, const std::string& model_help);
/// -o, --json and --redo.
void add_study_output(CommandLine& line, Output& output, bool& json, const std::string& help,
                      const std::string& value_name = "STUDY.h5");

void print_findings(const Findings& findings, bool json);

}  // namespace esr::cli
