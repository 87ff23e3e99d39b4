#include "io/tables/ancestor_tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "engine/core/node_names.hpp"
#include "engine/core/tree_edit.hpp"
#include "io/tables/verdict_text.hpp"
#include "io/tables/words.hpp"

namespace esr::inline tables {
namespace {

std::string in_columns(const std::set<int>& columns) {
    Texts numbers;
    for (const int column : columns) numbers.push_back(std::to_string(column + 1));
    return fmt::format("column{} {}", numbers.size() == 1 ? "" : "s", listed(numbers));
}

std::vector<int> shown_nodes(const AncestralResults& results) {
    if (!results.chosen.empty()) return results.chosen;
    std::vector<int> nodes = results.named;
    const int root = results.ancestors.tree.root();
    if (std::ranges::count(nodes, root) == 0) nodes.insert(nodes.begin(), root);
    return nodes;
}

LikelyMistakes mistakes_of(const AncestralResults& results, int node, const ScoredSequence& sequence) {
    return MistakeJudge(results.ancestors, results.posterior, node)(sequence);
}

std::string model_sentence(const AncestralResults& results) {
    const Fit& fitted = results.fit;
    std::string text =
        fmt::format("Model {}, log-likelihood {:.4f}.", fitted.partition.name, fitted.log_likelihood);
    if (const std::optional<Fit>& other = results.rejected)
        text += fmt::format(" Its AIC is {:.1f} lower than that of {}.", aic(*other) - aic(fitted),
                            other->partition.name);
    return text;
}

/// "3 under WAG and JTT, 9 on at least 5% of 100 trees".
std::string causes_of_change(const Robustness& robustness, const Sensitivity& counts) {
    Texts models, causes;
    std::size_t alignments = 0;
    for (const auto& [kind, name] : robustness.variations) {
        if (kind == Variation::Kind::model) models.push_back(name);
        if (kind == Variation::Kind::alignment) ++alignments;
    }
    if (!models.empty())
        causes.push_back(fmt::format("{} under {}", counts.by_kind[0], fmt::join(models, " or ")));
    if (robustness.trees > 0) {
        causes.push_back(fmt::format("{} on at least {:.0f}% of {}", counts.by_kind[1], 100 * kLeastTreeShare,
                                     other_trees(robustness)));
    }
    if (alignments > 0)
        causes.push_back(fmt::format("{} in {}", counts.by_kind[2], counted(alignments, "other alignment")));
    return fmt::to_string(fmt::join(causes, "; "));
}

}  // namespace

std::string other_trees(const Robustness& robustness) {
    if (robustness.sampled_under.empty()) return counted(robustness.trees_reconstructed, "other tree");
    return counted(robustness.trees_reconstructed, "posterior sample") + " under " + robustness.sampled_under;
}

std::string robustness_sentence(const AncestralResults& results, const NodeRobustness& node,
                                const Sensitivity& counts) {
    const Tree& tree = results.ancestors.tree;
    const ScoredSequence best = most_probable(results.ancestors.view(node.node));
    const LikelyMistakes likely = mistakes_of(results, node.node, best);
    const std::string role = has_root(tree, results.rooting)
                                 ? fmt::format("the ancestor of {} sequences", tip_counts(tree)[node.node])
                                 : "a node of the unrooted tree";
    std::string text = fmt::format("{}, {}, was reconstructed under {}", tree.label[node.node], role,
                                   results.fit.partition.name);
    if (likely.is_known()) {
        text +=
            fmt::format("; about {:.0f} of its {} residues are likely to be wrong (90% interval {} to {})",
                        likely.mean, best.length, likely.low, likely.high);
    }
    text += '.';
    if (results.robustness.trees > 0) {
        // Rounded down, so that 100% means all.
        text += fmt::format(" {} was found in {:.0f}% of {}.",
                            node.node == tree.root() ? "The split at its root" : "Its clade",
                            std::floor(100 * node.clade_frequency + 1e-9),
                            counted(results.robustness.trees, "tree"));
    }
    text += fmt::format(" Its most probable sequence changed at {} ({})", counted(counts.sites, "site"),
                        causes_of_change(results.robustness, counts));
    if (counts.insertions > 0)
        text += fmt::format(" and gained residues in {}", counted(counts.insertions, "place"));
    if (counts.sites > 0)
        text += fmt::format("; its own probabilities had marked {} of those sites as doubtful",
                            counts.sites - counts.newly_doubtful);
    return text + '.';
}

std::string describe_root(const Tree& tree, Rooting rooting, bool fixed_branches) {
    const std::string& root = tree.label.back();
    if (rooting == Rooting::midpoint)
        return fmt::format("The root, {}, is halfway between the two most distant sequences.", root);
    if (rooting == Rooting::outgroup)
        return fmt::format("The root, {}, is halfway along the branch to the outgroup.", root);
    if (rooting == Rooting::mad)
        return fmt::format("The root, {}, is placed by minimal ancestor deviation.", root);
    if (!is_rooted(tree) && rooting == Rooting::top)
        return fmt::format("The root, {}, is the input's top node.", root);
    if (!is_rooted(tree)) {
        return fmt::format(
            "The tree's top node, {}, has three children or more. If the tree is unrooted, that node is not "
            "the family's ancestor: root it with --outgroup, --midpoint or --mad.",
            root);
    }
    if (fixed_branches)
        return fmt::format("The root, {}, is the input's. Its branches keep their lengths.", root);
    return fmt::format(
        "The root, {}, is the input's. The data cannot place it along its edge, "
        "so the edge is split in the input's proportions, or equally if either branch had no length.",
        root);
}

Texts sequence_sentences(const Alignment& alignment, const Ancestors& ancestors) {
    Texts text;
    Texts fragments;
    for (const Fragment& fragment : ancestors.fragments) {
        const std::string& name = alignment.names[fragment.row];
        if (fragments.empty() || fragments.back() != name) fragments.push_back(name);
    }
    if (!fragments.empty()) {
        text.push_back(
            fmt::format("Taken as fragments, with their missing ends unknown ({} of {} sequences): {}.",
                        fragments.size(), alignment.sequences(), listed(fragments)));
    }
    std::map<char, std::set<int>> others;
    for (const int node : internal_nodes(ancestors.tree)) {
        for (const OtherLetter& other : ancestors.others[node]) {
            if (other.probability >= 0.5F && ancestors.view(node).has_residue(other.column))
                others[other.letter].insert(other.column);
        }
    }
    for (const auto& [letter, columns] : others) {
        text.push_back(letter == 'X' ? fmt::format("No sequence has a known residue in {}, so ancestors have "
                                                   "X there: decide it before you order.",
                                                   in_columns(columns))
                                     : fmt::format("Ancestors have {} ({}) in {}.",
                                                   letter == 'U' ? "selenocysteine" : "pyrrolysine", letter,
                                                   in_columns(columns)));
    }
    if (!ancestors.stops.empty()) {
        text.push_back(fmt::format(
            "Some ancestors end at the stop (*) in {}, though sequences go on past it. If it is read "
            "through, write its residue in the alignment, such as U.",
            in_columns({ancestors.stops.begin(), ancestors.stops.end()})));
    }
    return text;
}

Texts ancestral_sentences(const AncestralResults& results) {
    const Alignment& alignment = results.problem.alignment;
    Texts text{model_sentence(results),
               describe_root(results.ancestors.tree, results.rooting, results.root_is_fixed),
               gap_sentence(results.ancestors.presence.validation)};
    std::ranges::move(sequence_sentences(alignment, results.ancestors), std::back_inserter(text));
    text.push_back(fmt::format("Doubtful sites{} are numbered by {}.",
                               results.changes.empty() ? "" : " and changes",
                               alignment.names[results.reference]));
    if (const std::optional<JointReconstruction>& joint = results.joint) {
        const std::size_t columns = joint->log_probability.size();
        text.push_back(joint->unproven.empty()
                           ? fmt::format("The joint reconstruction is exact in all {} columns.", columns)
                           : fmt::format("The joint search gave up in {} of {} columns, which keep the best "
                                         "history found: see the .joint.tsv file.",
                                         joint->unproven.size(), columns));
    }
    if (results.parsimony)
        text.push_back(fmt::format("Parsimony needs {} changes.", results.parsimony->changes));
    return text;
}

Table node_table(const AncestralResults& results, double threshold) {
    const Tree& tree = results.ancestors.tree;
    const std::vector<int> tips = tip_counts(tree);
    return table_of(shown_nodes(results), [&](Table& table, int node) {
        const NodeView view = results.ancestors.view(node);
        const ScoredSequence best = most_probable(view);
        int residues = 0, gaps = 0;
        for (int column = 0; column < view.columns(); ++column) {
            residues += residue_in_doubt(view, column, threshold) ? 1 : 0;
            gaps += presence_in_doubt(view, column, threshold) ? 1 : 0;
        }
        table.text("node", "node", tree.label[node]).number("tips", "tips", tips[node], 0);
        const LikelyMistakes likely = mistakes_of(results, node, best);
        table.number("length", "length", best.length, 0);
        if (likely.is_known()) {
            table.number("likely_mistakes", "likely mistakes", likely.mean, 1);
            table.text("likely_range", "90% interval", fmt::format("{}-{}", likely.low, likely.high));
        }
        table.number("lnp", "SMP LnP", best.log_probability, 2);
        table.number("average_probability", "avg. prob.", best.average_probability());
        table.number("expected_mistakes", "exp. mistakes", best.expected_mistakes, 1);
        table.number("doubtful_residues", "doubtful residues", residues, 0);
        table.number("doubtful_gaps", "doubtful gaps", gaps, 0);
        table.number("doubtful_indels", "doubtful indels", doubtful_indels(view, threshold).size(), 0);
        if (is_support(tree.support[node]))
            table.text("support", results.searched ? "aBayes support" : "input's support",
                       tree.support[node]);
    });
}

Texts node_sentences(const AncestralResults& results) {
    if (results.posterior.nodes.empty())
        return {
            "The model's expected mistakes can be far too few. For the number to quote, run without "
            "--no-likely-mistakes."};
    Texts text{
        "Likely mistakes are the wrong residues to reckon with, under a model in which each column has its "
        "own profile."};
    Texts overconfident;
    for (const int node : shown_nodes(results)) {
        const ScoredSequence best = most_probable(results.ancestors.view(node));
        if (is_overconfident(best, mistakes_of(results, node, best)))
            overconfident.push_back(results.ancestors.tree.label[node]);
    }
    if (!overconfident.empty()) {
        text.push_back(
            fmt::format("{} is overconfident at {}: it expects too few mistakes there, and marks too few "
                        "sites as doubtful.",
                        results.fit.partition.name, listed(overconfident)));
    }
    return text;
}

Section robustness_section(const AncestralResults& results, double threshold) {
    constexpr std::array<std::pair<const char*, const char*>, 3> kKinds{
        {{"by_models", "by models"}, {"by_trees", "by trees"}, {"by_alignments", "by alignments"}}};
    const Robustness& robustness = results.robustness;
    Section section{"robustness"};
    for (const int shown : shown_nodes(results)) {
        const auto node = std::ranges::find(robustness.nodes, shown, &NodeRobustness::node);
        if (node == robustness.nodes.end()) continue;
        const Sensitivity counts = sensitivity(robustness, *node, results.ancestors, threshold);
        Table& table = section.table.row().text("node", "node", results.ancestors.tree.label[shown]);
        if (robustness.trees > 0)
            table.number("clade_frequency", "clade frequency", node->clade_frequency, 3);
        table.number("sensitive_sites", "sites that change", counts.sites, 0);
        for (std::size_t kind = 0; kind < kKinds.size(); ++kind) {
            if (std::ranges::count(robustness.variations, static_cast<Variation::Kind>(kind),
                                   &Variation::kind) > 0)
                table.number(kKinds.at(kind).first, kKinds.at(kind).second, counts.by_kind.at(kind), 0);
        }
        table.number("newly_doubtful", "newly doubtful", counts.newly_doubtful, 0);
        section.text.push_back(robustness_sentence(results, *node, counts));
    }
    return section;
}

Sections change_sections(const AncestralResults& results) {
    const std::vector<std::string> numbers =
        reference_numbering(results.problem.alignment.rows[results.reference]);
    const std::vector<std::string>& names = results.ancestors.tree.label;
    Sections sections;
    for (const NodePair pair : results.pairs) {
        std::vector<Change> changes;
        std::ranges::copy_if(results.changes, std::back_inserter(changes),
                             [&](const Change& one) { return one.nodes == pair; });
        const auto count = [&](ChangeKind kind) { return std::ranges::count(changes, kind, &Change::kind); };
        const std::string sentence =
            fmt::format("From {} to {}: {}, {} and {}.", names[pair.from], names[pair.to],
                        counted(count(ChangeKind::substitution), "substitution"),
                        counted(count(ChangeKind::insertion), "insertion"),
                        counted(count(ChangeKind::deletion), "deletion"));
        sections.push_back(
            {"changes", "", {sentence}, table_of(changes, [&](Table& table, const Change& change) {
                 table.text("change", "change", change_name(change, numbers))
                     .number("column", "column", change.first_column + 1, 0);
                 table.number("probability", "probability", change.probability, 3)
                     .number("p_any_change", "of any change", change.any_change, 3);
             })});
    }
    return sections;
}

}  // namespace esr::inline tables
