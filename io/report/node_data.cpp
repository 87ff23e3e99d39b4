#include "io/report/node_data.hpp"

#include <algorithm>

#include "engine/core/node_names.hpp"
#include "engine/tasks/stop.hpp"
#include "io/formats/ancestor_files.hpp"
#include "io/report/logos.hpp"
#include "io/tables/ancestor_tables.hpp"
#include "models/vectors.hpp"

namespace esr::inline report {
namespace {

/// The logos get what the rest leaves of this, so that the page stays under 20 MB.
constexpr double kDataBytes = 19e6;
constexpr double kLeastLogoBytes = 4e6;
/// An input tree with more names than this has numbered its nodes, and not named some clades.
constexpr std::size_t kMostInputNames = 20;

Json sequence_json(const std::string& name, const ScoredSequence& sequence, const LikelyMistakes& likely,
                   std::size_t indels) {
    return {{"header", candidate_header(name, sequence, likely, indels)},
            {"length", sequence.length},
            {"likely", {rounded(likely.mean), likely.low, likely.high}}};
}

Json ancestor_json(const AncestralResults& results, int node) {
    const NodeView view = results.ancestors.view(node);
    const std::string& name = results.ancestors.tree.label[node];
    const MistakeJudge judge(results.ancestors, results.posterior, node);
    const ScoredSequence best = most_probable(view), other = alt_all(view);
    Json indels = Json::array();
    for (const IndelEvent& event : doubtful_indels(view)) {
        indels.push_back({event.columns.front() + 1, event.columns.back() + 1, residues_in(view, event),
                          rounded(event.probability), view.has_residue(event.columns.front())});
    }
    const LikelyMistakes likely = judge(best);
    return {{"smp", sequence_json(name, best, likely, indels.size())},
            {"altall", sequence_json(name, other, judge(other), indels.size())},
            {"expected_mistakes", rounded(best.expected_mistakes)},
            {"overconfident", is_overconfident(best, likely)},
            {"added_methionine", best.added_methionine},
            {"indels", indels}};
}

Json robustness_json(const AncestralResults& results, const NodeRobustness& node) {
    const Sensitivity counts = sensitivity(results.robustness, node, results.ancestors, kAltAllThreshold);
    Json changes = Json::array();
    for (const auto& [column, residues, inserted, variation, share, doubtful] : node.changes)
        if (doubtful) changes.push_back({column + 1, residues, inserted, variation, rounded(share)});
    return {{"sites", counts.sites},
            {"clade_frequency", node.clade_frequency},
            {"sentence", robustness_sentence(results, node, counts)},
            {"changes", changes}};
}

/// The clades of `--mrca`, and those that the input tree names.
std::vector<int> named_nodes(const AncestralResults& results) {
    const Tree& tree = results.ancestors.tree;
    std::vector<int> nodes = results.named;
    for (const int node : internal_nodes(tree))
        if (!is_made_up_name(tree.label[node]) && std::ranges::count(results.named, node) == 0)
            nodes.push_back(node);
    return nodes.size() > results.named.size() + kMostInputNames ? results.named : nodes;
}

Json tree_json(const AncestralResults& results) {
    const Alignment& alignment = results.problem.alignment;
    const Ancestors& ancestors = results.ancestors;
    const Tree& tree = ancestors.tree;
    const std::vector<double> expected = expected_log_probabilities(ancestors);
    std::vector<double> per_residue;
    Json details = Json::array();
    for (int node = 0; node < tree.size(); ++node) {
        throw_if_stopped();
        const auto is_residue = [](float presence) { return presence >= 0.5F; };
        per_residue.push_back(ratio_or_undefined(
            expected[node], std::ranges::count_if(ancestors.view(node).presence, is_residue)));
        details.push_back(tree.is_tip(node) ? Json() : ancestor_json(results, node));
    }
    for (const NodeRobustness& node : results.robustness.nodes)
        details[node.node]["robustness"] = robustness_json(results, node);
    Texts notes = sequence_sentences(alignment, ancestors);
    if (has_root(tree, results.rooting))
        notes.insert(notes.begin(), describe_root(tree, results.rooting, results.root_is_fixed));
    return {{"parent", tree.parent},
            {"length", tree.length},
            {"label", tree.label},
            {"support", tree.support},
            {"support_kind", results.searched ? "aBayes support" : "the input's support"},
            {"sequence", tree.sequence},
            {"rooted", has_root(tree, results.rooting)},
            {"named", named_nodes(results)},
            {"notes", notes},
            {"expected_lnp", numbers(expected)},
            {"per_residue", numbers(per_residue)},
            {"scaled", numbers(scaled_to_100(expected))},
            {"starts_with_methionine", numbers(ancestors.starts, &Start::methionine)},
            {"ancestors", details}};
}

/// Ancestors first, from the root, as they matter most where there is no room for all.
void add_logos(Json& data, const Contents& contents) {
    const Alignment& alignment = contents.summary.scored;
    const Ancestors& ancestors = contents.options.ancestral.ancestors;
    const SchemeResults& results = contents.results;
    std::vector<int> nodes = contents.options.ancestral.named;
    std::ranges::copy_if(internal_nodes(ancestors.tree), std::back_inserter(nodes), [&](int node) {
        return std::ranges::count(contents.options.ancestral.named, node) == 0;
    });
    std::vector<LogoSource> sources = vector_of(nodes, [&](int node) {
        return LogoSource{ancestors.view(node), aligned_sequence(alignment, ancestors, node),
                          alt_all(ancestors.view(node)).aligned};
    });
    const std::vector<int> tips = tips_by_sequence(ancestors.tree);
    const std::vector<std::uint8_t> none_done(alignment.columns());
    for (int row = 0; row < alignment.sequences(); ++row) {
        LogoSource& source = sources.emplace_back();
        source.own = aligned_sequence(alignment, ancestors, tips[row]);
        source.done = contents.scheme != nullptr ? results.done_in(row) : none_done;
        if (contents.scheme != nullptr) source.node.residues = results.row(row);
        nodes.push_back(tips[row]);
    }
    const auto used = static_cast<double>(compact(data).size());
    Logos logos =
        encode_logos(sources, static_cast<std::size_t>(std::max(kLeastLogoBytes, kDataBytes - used)));
    std::vector<std::string> by_node(ancestors.tree.size());
    for (std::size_t index = 0; index < nodes.size(); ++index)
        by_node[nodes[index]] = std::move(logos.encoded[index]);
    data["logos"] = by_node;
    data["logo_floor"] = logos.floor;
}

}  // namespace

void add_nodes(Json& data, const Contents& contents) {
    constexpr std::array kKinds{"model", "trees", "alignment"};
    const AncestralResults& results = contents.options.ancestral;
    data["tree"] = tree_json(results);
    data["variations"] = Json::array();
    for (const auto& [kind, name] : results.robustness.variations)
        data["variations"].push_back({{"kind", kKinds.at(static_cast<std::size_t>(kind))}, {"name", name}});
    data["variations_make_doubt"] = !results.ancestors.dissent.empty();
    add_logos(data, contents);
}

}  // namespace esr::inline report
