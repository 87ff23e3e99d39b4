#include "io/tables/summary_tables.hpp"

#include <algorithm>
#include <stdexcept>

namespace esr::inline tables {
namespace {

struct Entry {
    const char *name, *heading, *description, *units = "";
    int decimals = 4;
};

constexpr Entry kEntries[] = {
    {"cells_done", "", "Cells that have a distribution, gaps included", "cells", 0},
    {"residues", "residues", "Scored residues that are done", "residues", 0},
    {"correct", "correct", "Residues whose most probable state is the true one", "residues", 0},
    {"true_lnp", "true LnP", "Log-probability of the true residues", "nats", 3},
    {"smp_lnp", "SMP LnP", "Log-probability of the most probable residues", "nats", 3},
    {"expected_lnp", "exp. LnP", "Expected log-probability of a sampled sequence", "nats", 3},
    {"average_probability", "avg. prob.", "Mean probability of the most probable residues", "fraction"},
    {"fraction_correct", "frac. correct", "Share of the most probable residues that are true", "fraction"},
    {"expected_fraction_correct", "exp. frac.", "Expected share correct in a sampled sequence", "fraction"},
    {"uninformed_cells", "", "Cells predicted with no residue of their sequence in the training data",
     "cells", 0},
    {"largest_error_estimate", "", "Largest estimated error of a fold's ln p(true residue)", "nats", 5},
    {"columns_done", "", "Columns that have a held-out log-likelihood", "columns", 0},
    {"held_out_log_likelihood", "held-out lnL",
     "Sum of the columns' log-likelihoods, each under the fit without it", "nats", 3},
    {"unconverged_folds", "unconverged", "Folds whose refit did not converge", "folds", 0},
    {"uninformed_tips", "", "Sequences that have an uninformed cell", "sequences", 0},
    {"mistakes", "", "Residues that the most probable sequence gets wrong", "residues", 0},
    {"expected_mistakes", "", "The mean of their Poisson-binomial distribution", "residues", 1},
    {"expected_mistakes_sd", "", "Its standard deviation", "residues", 2},
    {"mistakes_tail_probability", "", "The chance of at least as many mistakes as were made"},
    {"sample_mistakes", "", "The mean number of mistakes in an unbiased sample", "residues", 1},
    {"sample_mistakes_sd", "", "Its standard deviation", "residues", 2},
    {"samples_beating_smp", "", "The share of samples with fewer mistakes than the most probable sequence"},
    {"true_probability_at_mistakes", "", "The mean probability of the true residue at mistakes"},
    {"smp_probability_at_mistakes", "", "The mean probability of the chosen residue at mistakes"},
    {"entropy_at_mistakes", "", "The mean entropy of the column at mistakes", "nats"},
    {"entropy_at_mistakes_median", "", "Its median", "nats"},
    {"entropy_at_mistakes_skew", "", "Its skewness"},
    {"grantham", "", "Grantham distance of the most probable from the true sequence (equation 10)", "", 0},
    {"expected_grantham", "", "Its expectation over the distribution (equation 11)", "", 1},
    {"grantham_per_mistake", "", "Grantham distance for each mistake", "", 2},
    {"expected_grantham_per_mistake", "", "Expected Grantham distance for each mistake of a sample", "", 2},
    {"fraction_correct_slope", "", "The slope of fraction_correct on average_probability, over sequences", "",
     3},
    {"fraction_correct_slope_se", "", "Its standard error", "", 3},
    {"fraction_correct_intercept", "", "The intercept of that line", "", 3},
    {"true_lnp_slope", "", "The slope of true_lnp on expected_lnp, over sequences", "", 3},
    {"true_lnp_slope_se", "", "Its standard error", "", 3},
    {"true_lnp_intercept", "", "The intercept of that line", "", 3}};

}  // namespace

StatisticLabel statistic_label(const std::string& name) {
    const Entry* found = std::ranges::find(kEntries, name, &Entry::name);
    if (found == std::end(kEntries)) throw std::out_of_range("no statistic is named " + name);
    return {{name, found->heading, found->description, found->decimals}, found->units};
}

}  // namespace esr::inline tables
