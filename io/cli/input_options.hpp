#pragma once

// Options that several subcommands share.

#include <string>
#include <vector>

#include "engine/studies/cross_validation.hpp"
#include "io/cli/command.hpp"
#include "io/formats/family.hpp"
#include "io/formats/model_string.hpp"

namespace esr {

inline constexpr const char* kDefaultModel = "LG+FO+G12";
/// Stands for the models that a screen will choose.
inline constexpr const char* kAutoModel = "auto";

/// -T and --time-limit.
struct RunOptions {
    std::string threads;
    std::string time_limit;

    void declare(Options& options);
    /// Call this first in `Command::run`.
    void apply(Executor& executor) const;
};

/// -s, -t, -m, --fixed-branches and the rest of `FamilyOptions`.
struct InputOptions {
    FamilyOptions family;
    std::string alphabet;  ///< Empty means protein, unless the letters look like DNA.
    std::string dots;
    std::string annotation_rows;
    std::vector<std::string> models;  ///< Empty means `kDefaultModel`.
    ModelOptions model_options;
    bool fixed_branches = false;

    void declare(Options& options);
    /// `family`, with the options that were given as words.
    [[nodiscard]] FamilyOptions family_options() const;
    /// One problem for each distinct -m. Prints the notes on how the files were read. Unless a tree is
    /// required, a problem may lack one or have `kAutoModel`, and so needs `FamilySearch::complete`.
    [[nodiscard]] std::vector<Problem> read_problems(OwnTree own_tree = OwnTree::required) const;
    /// For a command that takes one model.
    [[nodiscard]] Problem read_problem(OwnTree own_tree = OwnTree::required) const;
};

/// The items of an option that may be repeated, or take a list with commas, or both.
std::vector<std::string> split_lists(const std::vector<std::string>& values);

/// Throws `InputError` for a name that is not a scheme's. Keeps the order given, without repeats.
std::vector<Scheme> parse_schemes(const std::vector<std::string>& values);

/// The rows of the named sequences, in input order. Throws `InputError` for a name that is not there.
std::vector<int> select_sequences(const Alignment& alignment, const std::vector<std::string>& values);

}  // namespace esr
