#pragma once

// What the subcommands that test against a known truth share.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/studies/truth/replicates.hpp"
#include "engine/studies/truth/scores.hpp"
#include "io/cli/input_options.hpp"
#include "io/cli/output_rule.hpp"
#include "io/store/findings.hpp"

namespace esr {

/// -o and --json: keeps a study's tasks and findings, and prints the findings.
class StudyOutput {
public:
    std::string path;  ///< Empty keeps nothing.
    bool json = false;
    OutputRule rule;

    /// Call it after the options that name inputs are declared.
    void declare(Options& options, const std::string& study, const std::string& help,
                 const std::string& value_name = "STUDY.h5");
    /// Opens the store, and says whether it was begun under the first reading of models.
    bool has_first_readings();
    /// If so, gives `model` that reading. `options` are those that it was read with.
    void keep_stored_reading(Model& model, const ModelOptions& options);
    /// Opens the store. `context` is all that the tasks depend on, and `settings` is its gist in words.
    void begin(const std::string& settings, const Bytes& context);
    /// Runs only the tasks that the store lacks, and shows progress.
    [[nodiscard]] RunTasks runner(const std::string& unit);
    void finish(std::vector<Section> sections);

private:
    std::string settings_;
    std::unique_ptr<StoreWriter> store_;
};

void print_findings(const Findings& findings, bool json);

/// A tree whose tips have distinct names and rows, and whose branches all have lengths; negative ones count
/// as zero. Throws `InputError`.
Tree read_bare_tree(const Source& source, std::optional<int> number);

/// The tips' names with empty rows, for the options that name sequences.
Alignment tip_names(const Tree& tree);

/// A tree and a model with all their values: a store's fit, or -t and -m.
struct ProcessOptions {
    std::string store;
    std::string tree_path;
    std::optional<int> tree_number;
    std::string model;
    std::string definitions_path;

    struct Process {
        Tree tree;
        Model model;
        Alignment alignment;  ///< A store's family; otherwise as from `tip_names`.
    };

    void declare(Options& options, const std::string& model_help);
    [[nodiscard]] Process read() const;
    [[nodiscard]] ModelOptions model_options() const;
    /// -t alone.
    [[nodiscard]] Tree read_tree() const;
};

/// Throws `InputError` unless `least <= value <= most`.
void require_range(const std::string& option, double value, double least, double most);

/// Builds a section's table a row at a time. Every row names the same fields in the same order.
class TableBuilder {
public:
    void text(const std::string& name, const std::string& heading, std::string value);
    void number(const std::string& name, const std::string& heading, double value, int decimals = 4);
    /// The mean of replicates, and as NAME_margin half the width of its 95% interval.
    void estimate(const std::string& name, const std::string& heading, std::span<const double> values,
                  int decimals = 4);
    /// The bins that hold residues, for the report's plot.
    void calibration(const std::string& series, const BinnedScores& bins);

    std::vector<Field> fields;

private:
    Field& field(Field wanted);
};

}  // namespace esr
