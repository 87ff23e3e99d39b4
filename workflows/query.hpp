#pragma once

// What a program can ask of a store beside its summary, also while a job writes to it.

#include "engine/analysis/predictors.hpp"

namespace esr::workflows {

/// Tells a store from an alignment or a tree. Any HDF5 file counts: reading it says what else is wrong.
bool is_store_file(const std::string& path);

struct StoreOutline {
    std::string study;  ///< The subcommand of a study; empty for a store of `esr cv` or `esr tree`.
    std::string history;
    std::string fingerprint;  ///< Of the alignment and the tree; empty for a study.
    Alignment alignment;      ///< Empty for a study that keeps none.
    /// The label of each model, with its schemes.
    std::vector<std::pair<std::string, std::vector<Scheme>>> models;
};

/// Reads no large array.
StoreOutline outline_store(const std::string& store);

/// The label of the model with this label or name or, given none, of the verdict's first. With it the scheme
/// given or, given none, its first. Throws `InputError` unless the store has room for their cells.
std::pair<std::string, Scheme> choose_cells(const std::string& store, const std::string& model,
                                            std::optional<Scheme> scheme);

/// The cells of `count` sequences. Throws `InputError` if the store no longer has that fingerprint.
SchemeResults read_cells(const std::string& store, const std::string& fingerprint, const std::string& label,
                         Scheme scheme, std::size_t first, std::size_t count);

/// Under the scheme given, or else the verdict's.
std::pair<Run, PredictorComparison> compare_with_store(const std::string& store, std::optional<Scheme> scheme,
                                                       std::vector<Predictor> predictors);

/// The samples of `esr mcmc` after its burn-in, run by run.
struct PosteriorSamples {
    std::vector<std::string> names;                      ///< LnL, LnPr, and those of MrBayes's other columns.
    std::vector<std::vector<std::vector<double>>> rows;  ///< [run][sample][name].
    std::vector<Tree> trees;                             ///< With the sequences' names.
};
PosteriorSamples read_samples(const std::string& store);

}  // namespace esr::workflows
