#include "io/cli/command.hpp"

namespace esr {

// Each is in the file of its name.
std::unique_ptr<Command> cv_command();
std::unique_ptr<Command> fit_command();
std::unique_ptr<Command> summary_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> asr_command();
std::unique_ptr<Command> simulate_command();
std::unique_ptr<Command> known_command();
std::unique_ptr<Command> accuracy_command();
std::unique_ptr<Command> stability_command();
std::unique_ptr<Command> tree_command();
std::unique_ptr<Command> models_command();    // In tree.cpp.
std::unique_ptr<Command> distance_command();  // In tree.cpp.

std::vector<Subcommand> subcommands() {
    std::vector<Subcommand> table;
    table.push_back({"cv", "Cross-validate models on a family, into a store", cv_command()});
    table.push_back({"fit", "Fit one model by maximum likelihood", fit_command()});
    table.push_back({"summary", "Summarise a store, finished or not", summary_command()});
    table.push_back({"export", "Write a store's predictions as TSV, .state or FASTA", export_command()});
    table.push_back({"report", "Write a store's verdict and plots as one HTML page", report_command()});
    table.push_back({"asr", "Reconstruct the ancestors, with their gaps", asr_command()});
    table.push_back(
        {"simulate", "Evolve sequences down a tree, and test models on them", simulate_command()});
    table.push_back({"known", "Score reconstructions against known ancestors", known_command()});
    table.push_back(
        {"accuracy", "How often a node can be recovered, and from which tips", accuracy_command()});
    table.push_back(
        {"stability", "Measure the bias in reconstructed proteins' stability", stability_command()});
    table.push_back({"tree", "Search for the maximum-likelihood tree, with supports", tree_command()});
    table.push_back({"models", "Screen substitution models by BIC and AIC", models_command()});
    table.push_back({"distance", "Give the Robinson-Foulds distance between two trees", distance_command()});
    return table;
}

}  // namespace esr
