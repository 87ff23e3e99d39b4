// Parts to simulate, which have no alignment.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "engine/core/error.hpp"
#include "engine/core/parts.hpp"
#include "io/formats/tree/tree_file.hpp"
#include "workflows/parts/part_set.hpp"

namespace esr::workflows::inline parts {
namespace {

std::vector<int> refuse_files(const std::string& file) {
    if (file.empty()) return {};
    throw InputError(
        fmt::format("a simulation makes one alignment, so a part cannot be the file {}", quote(file)));
}

/// Gives each block the lengths of its own tree in the file, by the nodes of `tree`.
void read_lengths(const std::string& path, const Tree& tree, Partition& partition) {
    const std::string text = read_text(path);
    const Source source{text, path};
    std::vector<std::string> notes;
    const int trees = for_each_tree(
        source, [](const Tree&) {}, notes);
    if (trees != std::ssize(partition.blocks))
        source.fail("-Q needs a tree for each of the {} parts, and this file has {}", partition.blocks.size(),
                    trees);
    std::map<std::string, int> rows;
    for (const int tip : tips_by_sequence(tree)) rows[tree.label[tip]] = tree.sequence[tip];
    for (int b = 0; b < trees; ++b) {
        Tree own = read_bare_tree(source, b + 1, [](std::string_view) {});
        const std::vector<int> tips = tips_by_sequence(own);
        if (tips.size() != rows.size() ||
            !std::ranges::all_of(tips, [&](int tip) { return rows.contains(own.label[tip]); }))
            source.fail("tree {} has other tips than the first", b + 1);
        for (const int tip : tips) own.sequence[tip] = rows[own.label[tip]];
        const std::optional<std::vector<double>> lengths = lengths_on(own, tree);
        if (!lengths) source.fail("tree {} has another topology than the first, and parts share one", b + 1);
        partition.blocks[b].lengths = *lengths;
    }
}

}  // namespace

Partition read_process_parts(const ProcessFiles& files, const Tree& tree, const std::optional<Model>& model) {
    const PartitionOption& option = files.partitions.front();
    const PartSet set{option, read_partition_file(option.path, refuse_files),
                      part_model_reader(option.path, false, {false, files.definitions_path})};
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

    for (std::size_t b = 0; b < parts.size(); ++b) {
        const std::optional<double>& length = parts[b].tree_length;
        partition.blocks[b].speed = option.linkage == Linkage::equal ? 1
                                    : length                         ? *length / total_length(tree)
                                                                     : parts[b].speed.value_or(1);
    }
    if (partition.is_unlinked() && !parts.front().tree_length) read_lengths(files.tree_path, tree, partition);
    return partition;
}

}  // namespace esr::workflows::inline parts
