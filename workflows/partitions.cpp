#include "workflows/partitions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "engine/core/alphabets.hpp"
#include "engine/core/error.hpp"
#include "engine/core/parts.hpp"
#include "io/formats/alignment/concatenation.hpp"
#include "io/formats/alignment/format.hpp"
#include "io/formats/alignment/nexus.hpp"
#include "io/formats/model/partition_file.hpp"
#include "io/formats/tree/tree_file.hpp"
#include "io/tables/words.hpp"
#include "models/library.hpp"
#include "models/vectors.hpp"
#include "workflows/resume.hpp"

namespace esr::workflows {
namespace {

constexpr std::size_t kLongestName = 55;
constexpr std::size_t kMostNamed = 5;
/// Fewer columns may be rich in 3Di's common letters by design, as a linker is.
constexpr std::size_t kLeastColumnsToJudge = 50;

/// The parts of one -q, -p or -Q.
struct PartSet {
    PartitionOption option;
    PartitionFile file;
    PartModelReader read_model;
};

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
    if (!std::filesystem::is_regular_file(path)) return false;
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
                        "states. Swap them; or if they are right, give "
                        "--alphabet protein",
                        files.path_3di));
    }
    for (const Linkage linkage : files.linkages) sets.push_back({{"", linkage}, {{{"aa", residues}}}});
    if (sets.empty()) sets.push_back({{"", Linkage::scaled}, {{{"aa", residues}}}});
    for (PartSet& set : sets) {
        std::string name = "3di";
        while (std::ranges::count(set.file.parts, name, &PartDefinition::name) > 0) name += '_';
        set.file.parts.push_back({name, states, true});
    }
}

/// The model that a file names for a part. `rates` is what follows the matrix in -m, which IQ-TREE adds to a
/// bare matrix of RAxML's.
Model own_model(const PartSet& set, const PartDefinition& part, const std::string& rates) {
    const std::string& text = part.model;
    if (!set.file.is_raxml_style || text.find_first_of("+{") != std::string::npos)
        return set.read_model(text, part.place);
    try {
        set.read_model(text, part.place);
    } catch (const InputError&) {
        // RAxML's WAGF is WAG+F, and its WAGX is WAG+FO.
        const std::string frequencies = text.ends_with('F') ? "+F" : text.ends_with('X') ? "+FO" : "";
        if (frequencies.empty() || text.size() == 1) throw;
        return set.read_model(
            text.substr(0, text.size() - 1) + (contains(upper(rates), "+F") ? "" : frequencies) + rates,
            part.place);
    }
    return set.read_model(text + rates, part.place);
}

/// Whether a part holds 3Di states though nothing says so. Where that is in doubt, throws `InputError`.
bool is_undeclared_3di(const Alignment& alignment, const PartSet& set, const PartDefinition& part,
                       bool is_expected) {
    const double odds = log_odds_of_3di(alignment, part.columns);
    if (odds < kLeastOddsOf3di) return false;
    const auto is_its_protein = [&](const PartDefinition& other) {
        return have_same_positions(alignment, other.columns, part.columns) &&
               log_odds_of_3di(alignment, other.columns) < std::min(kLeastOddsOf3di, odds - 0.3);
    };
    if (is_expected) return true;
    if (part.columns.size() < kLeastColumnsToJudge) return false;
    if (std::ranges::any_of(set.file.parts, is_its_protein)) return true;
    if (odds < 0) return false;
    throw InputError(
        fmt::format("{}: the letters of the part {} are as common as 3Di states are. If they are those, give "
                    "it the data type 3DI or a "
                    "3Di matrix; if they are amino acids, give --alphabet protein",
                    part.place, quote(part.name)));
}

/// Sets which columns hold 3Di states, and which of them go with which amino acids. A part whose model is for
/// 3Di becomes of that type.
void mark_alphabets(const Context& context, Alignment& alignment, std::vector<PartSet>& sets, bool declared,
                    bool has_3di_model) {
    std::vector<std::uint8_t> is_3di(alignment.columns(), alignment.alphabet == Alphabet::three_di ? 1 : 0);
    std::vector<std::vector<int>> parts;
    for (PartSet& set : sets) {
        for (PartDefinition& part : set.file.parts) {
            part.is_3di = part.is_3di || (!part.model.empty() && is_3di_model(own_model(set, part, "")));
            for (const int column : part.columns) is_3di[column] |= part.is_3di ? 1 : 0;
            parts.push_back(part.columns);
        }
    }
    for (const PartSet& set : sets) {
        for (const PartDefinition& part : set.file.parts) {
            if (declared || is_3di[part.columns.front()] != 0 ||
                !is_undeclared_3di(alignment, set, part, has_3di_model))
                continue;
            context.note(
                fmt::format("by its letters, the part {} holds 3Di states; --alphabet protein says otherwise",
                            quote(part.name)));
            for (const int column : part.columns) is_3di[column] = 1;
        }
    }
    for (const PartSet& set : sets) {
        for (const PartDefinition& part : set.file.parts) {
            const auto differs = [&](int column) { return is_3di[column] != is_3di[part.columns.front()]; };
            if (std::ranges::any_of(part.columns, differs))
                throw InputError(fmt::format("{}: the part {} has both amino acids and 3Di states",
                                             part.place, quote(part.name)));
        }
    }
    const auto states = std::ranges::count(is_3di, 1);
    if (states == alignment.columns()) alignment.alphabet = Alphabet::three_di;
    if (states == 0 || states == alignment.columns()) return;
    alignment.is_3di = std::move(is_3di);
    alignment.mates = find_mates(alignment, parts);
}

/// The models of -m for one partition. Either may be missing.
struct ModelPair {
    std::optional<Model> protein, three_di;
};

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

/// As in IQ-TREE, the file's model comes before that of -m, unless that is `auto`.
Model part_model(const PartSet& set, const PartDefinition& part, Alphabet alphabet, const ModelPair& choice) {
    const bool is_3di = alphabet == Alphabet::three_di;
    // A file that calls 3Di states amino acids gets the model that it would get elsewhere.
    const std::optional<Model>& given =
        is_3di && (choice.three_di || part.is_3di) ? choice.three_di : choice.protein;
    if (given && (part.model.empty() || given->name == kAutoModel)) return *given;
    if (part.model.empty()) return parse_model(is_3di ? kDefault3diModel : kDefaultModel);
    const std::size_t plus = given && !is_file(given->name) ? given->name.find('+') : std::string::npos;
    return own_model(set, part, plus == std::string::npos ? "" : given->name.substr(plus));
}

/// Each block at the speed that the file gives it, relative to the mean.
Partition partition_of(const PartSet& set, const Alignment& alignment, int columns, const ModelPair& choice) {
    Partition partition;
    partition.linkage = set.option.linkage;
    partition.block_by_column.resize(columns);
    for (const PartDefinition& part : set.file.parts) {
        const int block = static_cast<int>(partition.blocks.size());
        const double speed = std::max(part.speed.value_or(part.tree_length.value_or(1)), 1e-3);
        partition.models.push_back(
            part_model(set, part, alignment.alphabet_of(part.columns.front()), choice));
        partition.blocks.push_back({block, speed, false, part.name});
        for (const int column : part.columns) partition.block_by_column[column] = block;
    }
    if (!partition.has_parts()) return partition.models.front();
    const double mean = mean_speed(partition);
    for (Block& block : partition.blocks) block.speed /= mean;
    return renamed(std::move(partition));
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
            "--fixed-branches gives every part the tree's lengths, so they cannot be free: use -q or -p");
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
        for (const PartDefinition& part : set.file.parts)
            result.sources.push_back({part.model, InputKind::model});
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

Partition read_process_parts(const Context& context, const ProcessFiles& files, const Tree& tree,
                             const std::optional<Model>& model) {
    const PartitionOption& option = files.partitions.front();
    PartSet set{
        option, read_partition_file(option.path, [&](const std::string& file) {
            if (file.empty()) return std::vector<int>();
            throw InputError(
                option.path +
                ": a simulation makes one alignment, so its parts must be numbers of columns, without files");
        })};
    set.read_model = part_model_reader(option.path, false, {false, files.definitions_path});
    const std::vector<PartDefinition>& parts = set.file.parts;
    int columns = 0;
    for (const PartDefinition& part : parts) {
        columns = std::max(columns, part.columns.back() + 1);
        if (part.model.empty() && !model)
            throw InputError(fmt::format("{}: the part {} has no model: name one there, or give -m",
                                         part.place, quote(part.name)));
    }
    check_covered(set.file, option.path, columns);
    Partition partition = partition_of(set, {}, columns, {model, model});
    // The columns are a single part's too.
    partition.block_by_column.resize(columns);

    const bool has_trees = option.linkage == Linkage::free && !parts.front().tree_length;
    const std::string text = has_trees ? read_text(files.tree_path) : "";
    for (int b = 0; b < std::ssize(parts); ++b) {
        Block& block = partition.blocks[b];
        block.speed = option.linkage == Linkage::equal ? 1
                      : parts[b].tree_length           ? *parts[b].tree_length / total_length(tree)
                                                       : parts[b].speed.value_or(1);
        if (!has_trees || !partition.has_parts()) continue;
        Tree own = read_bare_tree({text, files.tree_path}, b + 1, context.note);
        const std::vector<std::string> names = tip_names(tree).names;
        for (const int tip : tips_by_sequence(own))
            own.sequence[tip] = static_cast<int>(std::ranges::find(names, own.label[tip]) - names.begin());
        const bool same_tips =
            tips_by_sequence(tree).size() ==
                std::ranges::count_if(own.sequence, [](int row) { return row != kNone; }) &&
            std::ranges::max(own.sequence) < std::ssize(names);
        block.lengths = (same_tips ? lengths_on(own, tree) : std::nullopt).value_or(std::vector<double>());
        if (block.lengths.empty())
            throw InputError(fmt::format(
                "{}: under -Q it needs a tree for each part, all of one topology, and tree {} has another",
                files.tree_path, b + 1));
    }
    return partition;
}

Partition renamed(Partition partition) {
    if (!partition.has_parts()) {
        partition.name = partition.models.front().name;
        return partition;
    }
    Texts names = vector_of(partition.models, [](const Model& model) { return model_stem(model.name); });
    if (std::ranges::count(names, names.front()) == std::ssize(names)) names.resize(1);
    const std::string linkage = linkage_name(partition.linkage);
    partition.name = fmt::format("{}:{}", linkage, fmt::join(names, ":"));
    if (partition.name.size() > kLongestName)
        partition.name = fmt::format("{}:{}-parts", linkage, partition.blocks.size());
    return partition;
}

bool has_model(const Partition& partition, std::string_view name) {
    return std::ranges::count(partition.models, name, &Model::name) > 0;
}

Partition with_default_mixture(Partition partition) {
    const std::string before = partition.name;
    std::ranges::replace_if(
        partition.models, [](const Model& model) { return model.name == kDefaultModel; },
        parse_model(kDefaultMixture));
    partition = renamed(std::move(partition));
    if (partition.name == before) partition.name += "+C60";
    return partition;
}

}  // namespace esr::workflows
