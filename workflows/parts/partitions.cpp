#include "workflows/parts/partitions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "engine/core/alphabets.hpp"
#include "engine/core/error.hpp"
#include "engine/core/parts.hpp"
#include "io/formats/alignment/concatenation.hpp"
#include "io/formats/alignment/format.hpp"
#include "io/formats/alignment/nexus.hpp"
#include "io/tables/words.hpp"
#include "models/library.hpp"
#include "models/vectors.hpp"
#include "workflows/parts/part_set.hpp"
#include "workflows/resume.hpp"

namespace esr::workflows::inline parts {
namespace {

constexpr std::size_t kMostNamed = 5;

/// Adds each file that a part names to the alignment, once.
class Concatenation {
public:
    Concatenation(AlignmentFile& whole, const FamilyOptions& options) : whole_(whole), options_(options) {
        if (whole.alignment.sequences() > 0) places_[key(options.alignment_path)] = places_of(whole, 0);
    }

    std::vector<int> operator()(const std::string& file) {
        if (file.empty() && places_.count(key(options_.alignment_path)) == 0)
            throw InputError("the parts are columns of an alignment: give it with -s");
        const auto [entry, is_new] = places_.try_emplace(key(file.empty() ? options_.alignment_path : file));
        if (is_new) {
            const AlignmentFile more = read(file, options_.reading);
            entry->second = places_of(more, whole_.alignment.columns());
            append_columns(whole_, more, file);
            paths.push_back({file});
        }
        return entry->second;
    }

    static AlignmentFile read(const std::string& path, const AlignmentOptions& options) {
        const std::string text = read_text(path);
        return parse_alignment({text, path}, options);
    }

    std::vector<InputName> paths;

private:
    static std::filesystem::path key(const std::string& path) {
        std::error_code ignored;
        return std::filesystem::weakly_canonical(path, ignored);
    }

    static std::vector<int> places_of(const AlignmentFile& file, int first) {
        if (file.excluded.empty()) return counting(file.alignment.columns(), first);
        return vector_of(file.excluded, [&](bool excluded) { return excluded ? kNone : first++; });
    }

    AlignmentFile& whole_;
    const FamilyOptions& options_;
    std::map<std::filesystem::path, std::vector<int>> places_;
};

bool holds_alignment(const std::string& path) {
    if (!is_file(path)) return false;
    const std::string text = read_text(path);
    return detect_format(text) == Format::nexus && !parse_nexus_matrix({text, path}).records.empty();
}

/// Gives every set the part of --3di, or makes the sets where no file has.
void add_3di(std::vector<PartSet>& sets, const InputFiles& files, AlignmentFile& whole,
             AlignmentOptions reading) {
    const int columns = whole.alignment.columns();
    reading.alphabet_declared = true;
    append_3di(whole, Concatenation::read(files.path_3di, reading), files.path_3di);
    const std::vector<int> residues = counting(columns), states = counting(columns, columns);
    if (!files.family.reading.alphabet_declared &&
        log_odds_of_3di(whole.alignment, residues) >
            log_odds_of_3di(whole.alignment, states) - kLeastOddsOf3di) {
        throw InputError(
            fmt::format("{}: by its letters, this holds the amino acids and the alignment holds the 3Di "
                        "states. Swap them; or if they are right, give --alphabet protein",
                        files.path_3di));
    }
    for (const Linkage linkage : files.linkages) sets.push_back({{"", linkage}, {{{"aa", residues}}}});
    // Lengths that are shared with 3Di states predict amino acids worse: see docs/validation.md.
    if (sets.empty())
        sets.push_back({{"", files.fixed_branches ? Linkage::scaled : Linkage::free}, {{{"aa", residues}}}});
    for (PartSet& set : sets) {
        std::string name = "3di";
        while (std::ranges::count(set.file.parts, name, &PartDefinition::name) > 0) name += '_';
        set.file.parts.push_back({name, states, true});
    }
}

/// Every model for amino acids with every one for 3Di states.
std::vector<ModelPair> choices_of(const std::vector<Model>& models) {
    std::vector<ModelPair> choices;
    std::vector<std::optional<Model>> proteins, others;
    for (const Model& model : models) {
        if (model.name == kAutoModel) {
            choices.push_back({screening_model(Alphabet::protein), screening_model(Alphabet::three_di)});
        } else {
            (is_3di_model(model) ? others : proteins).emplace_back(model);
        }
    }
    if (!choices.empty() && proteins.empty() && others.empty()) return choices;
    proteins.resize(std::max<std::size_t>(proteins.size(), 1));
    others.resize(std::max<std::size_t>(others.size(), 1));
    for (const std::optional<Model>& protein : proteins)
        for (const std::optional<Model>& other : others) choices.push_back({protein, other});
    return choices;
}

void note_models(const Context& context, const std::vector<PartSet>& sets, const std::vector<Model>& models,
                 const std::vector<Partition>& partitions, bool holds) {
    for (const Model& model : models) {
        const auto uses = [&](const Partition& partition) { return has_model(partition, model.name); };
        if (std::ranges::any_of(partitions, uses)) continue;
        const auto is_bare = [](const PartSet& set) {
            const auto is_matrix = [](const PartDefinition& part) {
                return !part.model.empty() && !contains(part.model, "+");
            };
            return set.file.is_raxml_style && std::ranges::any_of(set.file.parts, is_matrix);
        };
        if (!contains(model.name, "+") || std::ranges::none_of(sets, is_bare))
            throw InputError(
                fmt::format("-m {} would have no effect: no part of its alphabet lacks a model. Leave it "
                            "out, or change the parts' file",
                            quote(model.name)));
        context.note(fmt::format(
            "of -m {}, the parts take only what follows the matrix, since their file names the matrices",
            quote(model.name)));
    }
    for (const PartSet& set : sets) {
        if (set.file.is_fit)
            context.note(fmt::format("{}: {} the values of its models", set.option.path,
                                     holds ? "holding fixed" : "starting from"));
    }
    for (const Partition& partition : partitions) {
        if (!partition.has_parts() || has_model(partition, kAutoModel)) continue;
        Texts parts;
        for (const Block& block :
             std::span(partition.blocks).first(std::min(kMostNamed, partition.blocks.size())))
            parts.push_back(fmt::format("{} under {}", quote(block.name),
                                        model_stem(partition.models[block.model].name)));
        if (partition.blocks.size() > kMostNamed)
            parts.push_back(fmt::format("{} more", partition.blocks.size() - kMostNamed));
        context.note(
            fmt::format("parts with {} lengths: {}", linkage_name(partition.linkage), listed(parts)));
    }
}

void check_part_options(const InputFiles& files) {
    if (!files.linkages.empty() && !files.partitions.empty())
        throw InputError("-q, -p and -Q say how the lengths are linked, so leave out --linking");
    if (!files.path_3di.empty() && files.family.alphabet == Alphabet::three_di)
        throw InputError("--3di adds states to amino acids, so leave out --alphabet 3di");
    const auto is_free = [](Linkage linkage) { return linkage == Linkage::free; };
    if (files.fixed_branches && (std::ranges::any_of(files.linkages, is_free) ||
                                 std::ranges::any_of(files.partitions, is_free, &PartitionOption::linkage)))
        throw InputError(
            "--fixed-branches gives every part the tree's lengths, so they cannot be free: link them");
}

}  // namespace

PartedFamily read_parts(const Context& context, const InputFiles& files, FamilyOptions options,
                        const std::vector<Model>& models) {
    check_part_options(files);
    if (options.alignment_path.empty() && !files.partitions.empty() &&
        holds_alignment(files.partitions.front().path))
        options.alignment_path = files.partitions.front().path;
    if (options.alignment_path.empty() && files.partitions.empty())
        throw InputError("--3di needs the amino acids: give them with -s");
    PartedFamily result;
    std::vector<PartSet> sets;
    result.family = read_family(options, [&](AlignmentFile& whole) {
        Concatenation concatenation(whole, options);
        for (const PartitionOption& option : files.partitions) {
            PartitionFile file = read_partition_file(option.path, std::ref(concatenation));
            PartModelReader reader = part_model_reader(option.path, file.is_fit, files.model_options);
            sets.push_back({option, std::move(file), std::move(reader)});
            concatenation.paths.push_back({option.path, InputKind::folder});
        }
        for (const PartSet& set : sets) check_covered(set.file, set.option.path, whole.alignment.columns());
        if (!files.path_3di.empty()) add_3di(sets, files, whole, options.reading);
        result.sources = std::move(concatenation.paths);
    });
    result.sources.push_back({files.path_3di});
    std::ranges::for_each(std::exchange(result.family.notes, {}), context.note);

    Alignment& alignment = result.family.alignment;
    mark_alphabets(context, alignment, sets, options.reading.alphabet_declared || !files.path_3di.empty(),
                   std::ranges::any_of(models, is_3di_model));
    const bool holds = files.model_options.hold_imported;
    for (const PartSet& set : sets) {
        for (const PartDefinition& part : set.file.parts) {
            result.sources.push_back({part.model, InputKind::model});
            result.by_default = result.by_default || (models.empty() && part.model.empty() && !part.is_3di);
        }
        for (const ModelPair& choice : choices_of(models)) {
            Partition partition = partition_of(set, alignment, alignment.columns(), choice);
            const Linkage linkage = set.option.linkage;
            if (partition.has_parts() && !(holds && set.file.is_fit && linkage == Linkage::scaled))
                partition = with_linkage(std::move(partition), linkage, alignment, files.fixed_branches);
            const std::string sum = model_fingerprint(partition);
            if (std::ranges::count(result.partitions, sum, model_fingerprint) > 0) continue;
            if (std::ranges::count(result.partitions, partition.name, &Partition::name) > 0 &&
                partition.has_parts())
                partition.name += "-" + sum.substr(sum.rfind(' ') + 1);
            result.partitions.push_back(std::move(partition));
        }
    }
    note_models(context, sets, models, result.partitions, holds);
    return result;
}

}  // namespace esr::workflows::inline parts
