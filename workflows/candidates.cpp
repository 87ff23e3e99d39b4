#include "workflows/candidates.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/tree_edit.hpp"
#include "io/formats/ancestor_files.hpp"
#include "io/formats/variation_files.hpp"

namespace esr::workflows {
namespace {

std::vector<int> chosen_or_all(const AncestralResults& results) {
    return results.chosen.empty() ? internal_nodes(results.ancestors.tree) : results.chosen;
}

}  // namespace

void for_each_candidate(const AncestralResults& results, const ReconstructOptions& options,
                        const std::function<void(const Candidate&)>& visit) {
    const Ancestors& ancestors = results.ancestors;
    const std::vector<int> nodes = chosen_or_all(results);
    // 3Di states that follow the amino acids would only add gaps to the end of every aligned sequence.
    const Alignment& alignment = results.problem.alignment;
    int width = alignment.columns();
    while (alignment.alphabet_of(width - 1) != alignment.alphabet) --width;
    std::optional<std::pair<int, MistakeJudge>> judge;
    const auto give = [&](const std::string& method, int node, const ScoredSequence& one,
                          const std::string& suffix = "") {
        throw_if_stopped();
        if (!judge || judge->first != node)
            judge.emplace(node, MistakeJudge(ancestors, results.posterior, node));
        visit({node, method, ancestors.tree.label[node] + suffix, one, one.aligned.substr(0, width),
               judge->second(one), doubtful_indels(ancestors.view(node), options.threshold).size()});
    };
    for (const int node : nodes) {
        const NodeView view = ancestors.view(node);
        give("smp", node, most_probable(view));
        give("altall", node, alt_all(view, options.threshold));
        if (options.samples == 0) continue;
        Random random = random_stream(options.search.seed, node);
        int number = 0;
        for (const ScoredSequence& sample : sample_sequences(view, options.sampling, options.samples, random))
            give("samples", node, sample, fmt::format("_sample{}", ++number));
    }
    const auto give_history = [&](const std::string& method, const History& sequences) {
        for (const int node : nodes)
            if (!ancestors.tree.is_tip(node))
                give(method, node, score_sequence(ancestors.view(node), sequences[node]));
    };
    if (results.joint) give_history("joint", results.joint->sequences);
    if (results.parsimony) give_history("parsimony", results.parsimony->sequences);
}

std::vector<int> distributed_nodes(const AncestralResults& results) {
    const Tree& tree = results.ancestors.tree;
    std::vector<int> nodes = internal_nodes(tree);
    std::ranges::copy_if(results.chosen, std::back_inserter(nodes),
                         [&](int node) { return tree.is_tip(node); });
    return nodes;
}

void write_site_tables(const AncestralResults& results, const ReconstructOptions& options,
                       const std::function<std::ostream&(const std::string& name)>& open) {
    const Ancestors& ancestors = results.ancestors;
    const std::vector<int> nodes = chosen_or_all(results);
    const std::string& reference = results.problem.alignment.rows[results.reference];
    write_doubtful_sites(open("doubtful"), ancestors, nodes, reference, options.threshold);
    write_indels(open("indels"), ancestors, nodes, reference, options.threshold);
    write_fragments(open("fragments"), results.problem.alignment, ancestors.fragments);
    if (options.branch_changes || !options.changes.empty())
        write_changes(open("changes"), ancestors.tree, results.changes, reference);
    if (results.joint) write_joint_columns(open("joint"), *results.joint);
    if (ancestors.dissent.empty()) return;
    write_robustness(open("robustness"), ancestors, results.robustness, options.threshold);
    write_sensitive_sites(open("sensitive"), ancestors, results.robustness, reference);
}

}  // namespace esr::workflows
