#pragma once

// Options that users give as words. The command line and Python both read them here, and so refuse the same
// things with the same messages.

#include "engine/cv/cross_validation.hpp"
#include "workflows/inputs.hpp"

namespace esr::workflows {

struct CvOptions;
struct McmcOptions;
struct VariationOptions;

/// The place of an option's value among the words that it may be. Throws `InputError`.
std::size_t one_of(std::string_view option, const std::string& word,
                   const std::vector<std::string_view>& names);

/// Throws `InputError` for a name that is not a scheme's. Keeps the order given, without repeats.
std::vector<Scheme> parse_schemes(const std::vector<std::string>& values);

/// -q, -p and -Q, in the order of `Linkage`.
struct PartitionPaths {
    std::array<std::vector<std::string>, 3> paths;

    [[nodiscard]] std::vector<PartitionOption> options() const;
};

/// How a family is read.
struct InputWords {
    InputFiles files;
    std::string alphabet;  ///< Empty means protein, unless the letters look like DNA.
    std::string dots;
    std::string annotation_rows;

    PartitionPaths partitions;
    std::vector<std::string> linking;

    /// With the options that were given as words.
    [[nodiscard]] FamilyOptions family() const;
    [[nodiscard]] Inputs read(const Context& context, OwnTree own_tree) const;
};

/// For `cross_validate`, whose options are checked before any file is read.
Inputs read_for_cv(const Context& context, InputWords input, const CvOptions& options, bool paper_models);

/// For `reconstruct`: the fits of a store if one is named, and otherwise the family's files.
Inputs read_family_or_store(const Context& context, const InputWords& input, const std::string& store,
                            const VariationOptions& variations);

struct McmcWords {
    std::string length_prior = "gammadir", consensus = "majority";
    std::vector<std::string> matrices;

    /// Throws `InputError`.
    void apply_to(McmcOptions& options) const;
};

}  // namespace esr::workflows
