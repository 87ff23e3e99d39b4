// Which model each part gets, and what the whole is called.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "io/tables/table.hpp"
#include "models/vectors.hpp"
#include "workflows/parts/part_set.hpp"
#include "workflows/resume.hpp"

namespace esr::workflows::inline parts {
namespace {

constexpr std::size_t kLongestName = 55;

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

}  // namespace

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

}  // namespace esr::workflows::inline parts
