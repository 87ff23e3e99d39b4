#pragma once

#include "cli/options.hpp"

namespace esr::cli {

// Each is in the file of its name.
void run_cv(CommandLine& line);
void run_fit(CommandLine& line);
void run_summary(CommandLine& line);
void run_export(CommandLine& line);
void run_report(CommandLine& line);
void run_asr(CommandLine& line);
void run_simulate(CommandLine& line);
void run_known(CommandLine& line);
void run_accuracy(CommandLine& line);
void run_stability(CommandLine& line);
void run_long_branch(CommandLine& line);
void run_matrix(CommandLine& line);
void run_mcmc(CommandLine& line);
void run_tree(CommandLine& line);
void run_models(CommandLine& line);    // In tree.cpp.
void run_distance(CommandLine& line);  // In tree.cpp.

}  // namespace esr::cli
