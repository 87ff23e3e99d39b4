#include "io/tables/part_tables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/parts.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/tables/words.hpp"
#include "models/vectors.hpp"

namespace esr::inline tables {
namespace {

constexpr std::size_t kMostPartsNamed = 3;

}  // namespace

Table fitted_parts_table(const Fit& fitted, const Alignment& alignment) {
    const Partition& partition = fitted.partition;
    return table_of(counting(partition.blocks.size()), [&](Table& table, int b) {
        const Block& block = partition.blocks[b];
        const std::vector<int> columns = block_columns(partition, b, alignment.columns());
        const double length = total_length(block_tree(fitted.tree, block));
        table.text("name", "part", block.name);
        table.text("alphabet", "alphabet", alphabet_name(alignment.alphabet_of(columns.front())));
        table.number("columns", "columns", static_cast<double>(columns.size()), 0);
        table.text("model", "model", partition.models[block.model].name);
        table.number("speed", "speed",
                     partition.is_unlinked() ? length / total_length(fitted.tree) : block.speed, 5);
        table.number("tree_length", "tree length", length, 5);
    });
}

std::string format_part_trees(const Fit& fitted) {
    std::string text;
    for (const Block& block : fitted.partition.blocks)
        text += format_newick(block_tree(fitted.tree, block)) + '\n';
    return text;
}

Section parts_section(const Run& run, const Verdict& verdict) {
    Section section{
        "parts", "Parts", {"Each part's own residues, under the scheme that the verdict ranks on."}};
    for (const PartRanking& part : verdict.parts) {
        const auto residues = static_cast<double>(part.ranking.residues);
        for (std::size_t place = 0; place < part.ranking.models.size(); ++place) {
            const RankedModel& ranked = part.ranking.models[place];
            Table& table = section.table.row();
            table.put({"part", "part", "The part's name"}, part.name);
            table.put({"alphabet", "alphabet", "protein or 3di"}, alphabet_name(part.alphabet));
            table.put({"columns", "columns", "The part's columns", 0}, part.columns);
            table.put({"model", "model", "The model's label; a part's best comes first"},
                      run.models[ranked.model].label);
            table.put({"residues", "residues", "The part's that every ranked model has predicted", 0},
                      residues);
            table.put({"true_lnp", "true LnP", "LnP of those true residues", 1}, ranked.log_probability);
            table.put({"difference", "difference", "From the part's best model", 1}, ranked.difference);
            table.put({"standard_error", "se", "Of the difference, with columns as the independent units", 1},
                      ranked.standard_error);
            table.put({"standing", "standing", "best, tied with it, or worse"}, place == 0     ? "best"
                                                                                : ranked.worse ? "worse"
                                                                                               : "tied");
            table.put({"fraction_correct", "correct", "Of the most probable residues"},
                      1 - part.mistakes[place] / residues);
            table.put({"average_probability", "expected", "Their average probability"},
                      ranked.average_probability);
        }
    }
    return section;
}

Texts part_sentences(const Run& run, const Verdict& verdict) {
    Texts text, others;
    if (run.alignment.is_mixed())
        text.emplace_back(
            "These figures are of the amino acids alone, since only those make an ancestor. The table of "
            "parts has the 3Di states.");
    for (const PartRanking& part : verdict.parts) {
        const std::vector<RankedModel>& models = part.ranking.models;
        const RankedModel& chosen =
            *std::ranges::find(models, verdict.ranking.models.front().model, &RankedModel::model);
        if (!chosen.worse) continue;
        others.push_back(fmt::format("{} for {} (by {:.1f}, standard error {:.1f})",
                                     run.models[models.front().model].label, part.name, -chosen.difference,
                                     chosen.standard_error));
    }
    if (others.empty()) return text;
    const std::size_t count = others.size();
    others.resize(std::min(count, kMostPartsNamed));
    if (count > others.size()) others.push_back(fmt::format("others for {} more", count - others.size()));
    text.push_back(
        fmt::format("Another model predicts better within {}: {}.", counted(count, "part"), listed(others)));
    return text;
}

std::string hidden_states_sentence(const Alignment& alignment, Scheme scheme) {
    if (!alignment.is_mixed() || scheme == Scheme::sequence || scheme == Scheme::sequence_refit) return "";
    const auto is_paired = [&](int column) {
        return alignment.is_3di[column] == 0 || alignment.mate(column) != kNone;
    };
    if (!std::ranges::all_of(counting(alignment.columns()), is_paired))
        return " Not all 3Di columns match columns of amino acids, so a position's 3Di state may stay in "
               "view while its residue is hidden.";
    return " A position's amino acid and 3Di state are hidden together, but its neighbours' states come from "
           "a structure that has the residue.";
}

}  // namespace esr::inline tables
