#include "io/tables/tree_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace esr::inline tables {

Section screen_section(const std::vector<ScreenedModel>& models) {
    const Table table = table_of(models, [](Table& rows, const ScreenedModel& model) {
        if (!model.part.empty()) rows.text("part", "part", model.part);
        rows.text("model", "model", model.name).number("log_likelihood", "lnL", model.log_likelihood, 3);
        rows.number("free_parameters", "k", model.free_parameters, 0);
        rows.number("aic", "AIC", model.aic, 2).number("bic", "BIC", model.bic, 2);
        rows.number("converged", "converged", model.converged ? 1 : 0, 0);
    });
    Texts choices;
    for (auto first = models.begin(), end = first; first != models.end(); first = end) {
        end = std::find_if(first, models.end(),
                           [&](const ScreenedModel& model) { return model.part != first->part; });
        choices.push_back(fmt::format("{}BIC chooses {}, and AIC {}.",
                                      first->part.empty() ? "" : "For " + printable(first->part) + ", ",
                                      first->name,
                                      std::ranges::min_element(first, end, {}, &ScreenedModel::aic)->name));
    }
    return {"screen", "", choices, table};
}

std::string bootstrap_name(BootstrapKind kind) {
    return kind == BootstrapKind::fast ? "fast bootstrap" : "standard bootstrap";
}

std::string support_labels(const SearchResults& results) {
    return results.bootstrap ? fmt::format("aBayes/{} %", bootstrap_name(results.bootstrap->kind)) : "aBayes";
}

Sections search_sections(const SearchResults& results) {
    Sections sections;
    if (!results.screened.empty()) sections.push_back(screen_section(results.screened));
    if (const std::optional<Bootstrap>& bootstrap = results.bootstrap) {
        Table& table = sections.emplace_back(Section{"bootstrap"}).table.row();
        table.text("kind", "kind", bootstrap_name(bootstrap->kind));
        table.number("replicates", "replicates", bootstrap->trees.size(), 0);
        table.number("mean_distance", "mean RF distance to the tree", bootstrap->mean_distance, 1);
        table.number("consensus_distance", "consensus's RF distance", bootstrap->consensus_distance, 0);
    }
    Table& supports = sections.emplace_back(Section{"supports"}).table;
    const auto describe = [&](const std::string& kind, double most, double strong) {
        supports.row().text("kind", "support in the tree's labels", kind);
        supports.number("most", "out of", most, 0).number("strong", "strong from", strong, 2);
    };
    // The customary thresholds, which docs/trees.md explains.
    describe("aBayes", 1, 0.95);
    if (const std::optional<Bootstrap>& bootstrap = results.bootstrap)
        describe(bootstrap_name(bootstrap->kind), 100, bootstrap->kind == BootstrapKind::fast ? 95 : 70);
    return sections;
}

Section distance_section(TreeDistance distance) {
    Table table;
    table.row().number("robinson_foulds", "Robinson-Foulds", distance.robinson_foulds, 0);
    table.number("normalised", "normalised", distance.normalised);
    const std::optional<SprDistance>& spr = distance.spr;
    const bool exact = spr && spr->is_exact(), bounded = spr && !exact;
    table.number("spr", exact ? "SPR" : "", exact ? spr->lower : NAN, 0);
    table.number("spr_lower", bounded ? "SPR at least" : "", spr ? spr->lower : NAN, 0);
    table.number("spr_upper", bounded ? "SPR at most" : "", spr ? spr->upper : NAN, 0);
    Texts text;
    if (bounded)
        text.emplace_back("The exact SPR distance would take too long to find, so these are bounds on it.");
    if (!spr)
        text.emplace_back("There is no SPR distance, as a tree has a node with more than three branches.");
    return {"distance", "", text, table};
}

}  // namespace esr::inline tables
