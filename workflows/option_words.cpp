#include "workflows/option_words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "io/formats/text.hpp"
#include "workflows/cross_validate.hpp"
#include "workflows/mcmc.hpp"
#include "workflows/summarise.hpp"
#include "workflows/variations.hpp"

namespace esr::workflows {
namespace {

/// KIND or KIND:VALUE. The default values are MrBayes's.
LengthPrior parse_length_prior(const std::string& text) {
    const std::size_t colon = text.find(':');
    const std::size_t kind =
        one_of("--length-prior", text.substr(0, colon), {"gammadir", "uniform", "exponential"});
    LengthPrior prior{static_cast<LengthPrior::Kind>(kind), kind == 0 ? LengthPrior().value : 10};
    if (colon == std::string::npos) return prior;
    const std::optional<double> value = to_number(text.substr(colon + 1));
    if (!value)
        throw InputError(fmt::format("--length-prior: {} is not a number", quote(text.substr(colon + 1))));
    const bool is_uniform = prior.kind == LengthPrior::Kind::uniform;
    require_range(is_uniform ? "--length-prior: the upper end" : "--length-prior: the rate", *value, 0.001,
                  is_uniform ? kLongestSampled : 10'000);
    prior.value = *value;
    return prior;
}

}  // namespace

std::size_t one_of(std::string_view option, const std::string& word,
                   const std::vector<std::string_view>& names) {
    const auto found =
        std::ranges::find_if(names, [&](std::string_view name) { return equals_any_case(word, name); });
    if (found != names.end()) return found - names.begin();
    throw InputError(fmt::format("{}: {} is not {} or {}", option, quote(word),
                                 fmt::join(names.begin(), names.end() - 1, ", "), names.back()));
}

std::vector<Scheme> parse_schemes(const std::vector<std::string>& values) {
    std::vector<Scheme> schemes;
    for (const std::string& name : split_lists(values)) {
        const auto scheme =
            static_cast<Scheme>(one_of("--scheme", name, {kSchemeNames.begin(), kSchemeNames.end()}));
        if (std::ranges::count(schemes, scheme) == 0) schemes.push_back(scheme);
    }
    if (schemes.empty() && !values.empty()) throw InputError("--scheme names no scheme");
    return schemes;
}

std::vector<PartitionOption> PartitionPaths::options() const {
    std::vector<PartitionOption> all;
    for (const Linkage linkage : {Linkage::scaled, Linkage::equal, Linkage::free})
        for (const std::string& path : paths.at(static_cast<std::size_t>(linkage)))
            all.push_back({path, linkage});
    return all;
}

FamilyOptions InputWords::family() const {
    FamilyOptions options = files.family;
    AlignmentOptions& reading = options.reading;
    reading.alphabet_declared = !alphabet.empty();
    if (!alphabet.empty() && one_of("--alphabet", alphabet, {"protein", "3di"}) == 1)
        options.alphabet = Alphabet::three_di;
    if (!dots.empty())
        reading.dots = one_of("--dots", dots, {"gaps", "first"}) == 0 ? Dots::gaps : Dots::first_sequence;
    if (!annotation_rows.empty()) {
        const bool drop = one_of("--annotation-rows", annotation_rows, {"drop", "keep"}) == 0;
        reading.annotation = drop ? AnnotationRows::drop : AnnotationRows::keep;
    }
    return options;
}

Inputs InputWords::read(const Context& context, OwnTree own_tree) const {
    InputFiles all = files;
    all.family = family();
    all.family.own_tree = own_tree;
    all.partitions = partitions.options();
    for (const std::string& word : split_lists(linking))
        all.linkages.push_back(
            static_cast<Linkage>(one_of("--linking", word, {kLinkages.begin(), kLinkages.end()})));
    return read_inputs(context, all);
}

Inputs read_for_cv(const Context& context, InputWords input, const CvOptions& options, bool paper_models) {
    check_options(options, !input.files.family.tree_path.empty());
    std::vector<std::string>& models = input.files.models;
    if (paper_models) models.insert(models.begin(), kPaperModels.begin(), kPaperModels.end());
    return input.read(context, options.topology_refits ? OwnTree::ignored : OwnTree::optional);
}

Inputs read_family_or_store(const Context& context, const InputWords& input, const std::string& store,
                            const VariationOptions& variations) {
    const bool has_variations = !variations.tree_files.empty() || !variations.alignment_files.empty();
    const InputFiles& files = input.files;
    const FamilyOptions& family = files.family;
    const bool has_parts =
        !input.partitions.options().empty() || !files.path_3di.empty() || !input.linking.empty();
    if (store.empty() && family.alignment_path.empty() && !has_parts)
        throw InputError("give an alignment with -s, or a store; see esr asr --help");
    const bool has_family_options =
        has_parts || !family.alignment_path.empty() || !family.tree_path.empty() || family.tree_number ||
        (family.common_names && !has_variations) || files.fixed_branches ||
        files.model_options.hold_imported || !files.model_options.definitions_path.empty();
    if (!store.empty() && has_family_options) {
        throw InputError(
            "a store has its own alignment, tree and fit: "
            "give either the store, or -s and -t with their options");
    }
    if (store.empty()) return input.read(context, OwnTree::optional);
    if (files.models.empty()) return read_fitted(context, store, "");
    return read_fitted(context, store, files.models.front(), files.models);
}

void McmcWords::apply_to(McmcOptions& options) const {
    options.length_prior = parse_length_prior(length_prior);
    options.consensus = static_cast<ConsensusRule>(one_of("--consensus", consensus, {"majority", "greedy"}));
    options.matrices = split_lists(matrices);
    if (!matrices.empty() && options.matrices.empty()) throw InputError("--matrices names no matrix");
}

}  // namespace esr::workflows
