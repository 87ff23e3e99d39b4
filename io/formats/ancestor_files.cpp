#include "io/formats/ancestor_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "engine/core/rooting.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/formats/tree/tips.hpp"
#include "io/formats/tsv.hpp"

namespace esr::inline formats {
namespace {

/// ape garbles a quoted name inside a tree, and to DendroPy a small number is a taxon's place. Both read
/// such names from a TRANSLATE table, so a tree that has one gets the table, and numbers at its tips.
std::string translate_tips(Tree& tree) {
    const std::vector<int> tips = find_tips(tree);
    const auto is_plain = [&](int tip) {
        const std::string& name = tree.label[tip];
        const std::optional<int> number = to_count(name);
        return newick_label(name) == name && (!number || *number > tips.size());
    };
    if (std::ranges::all_of(tips, is_plain)) return "";
    std::string table = "\ttranslate\n";
    for (std::size_t i = 0; i < tips.size(); ++i) {
        std::string& label = tree.label[tips[i]];
        table += fmt::format("\t\t{} {}{}\n", i + 1, newick_label(label), i + 1 < tips.size() ? "," : "");
        label = std::to_string(i + 1);
    }
    return table + "\t;\n";
}

}  // namespace

std::string header_name(std::string name) {
    std::ranges::replace_if(
        name, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
    return std::string(trim(name));
}

std::string candidate_header(const std::string& name, const ScoredSequence& candidate,
                             const LikelyMistakes& likely, std::size_t doubtful_indels) {
    const auto unknown = std::ranges::count(candidate.aligned, 'X');
    return fmt::format(
        ">{} length={}{} LnP={:.3f} expected_mistakes={:.2f} "
        "doubtful_indels={}{}{}",
        header_name(name), candidate.length,
        likely.is_known()
            ? fmt::format(" likely_mistakes={:.1f} likely_range={}-{}", likely.mean, likely.low, likely.high)
            : "",
        candidate.log_probability, candidate.expected_mistakes, doubtful_indels,
        candidate.added_methionine ? " first_methionine=added" : "",
        unknown > 0 ? fmt::format(" unknown_residues={}", unknown) : "");
}

void write_presence(std::ostream& out, const Ancestors& ancestors, std::span<const int> nodes) {
    TsvWriter tsv(out, "node column p_present", 5);
    for (const int node : nodes) {
        const NodeView view = ancestors.view(node);
        for (int column = 0; column < view.columns(); ++column)
            tsv.row(ancestors.tree.label[node], column + 1, view.presence[column]);
    }
}

void write_doubtful_sites(std::ostream& out, const Ancestors& ancestors, std::span<const int> nodes,
                          const std::string& reference, double threshold) {
    TsvWriter tsv(out,
                  "node column position reference_position reference_residue doubt p_present best p_best "
                  "second p_second",
                  5);
    const std::vector<std::string> numbers = reference_numbering(reference);
    for (const int node : nodes) {
        const NodeView view = ancestors.view(node);
        const std::vector<std::string> own = own_numbering(view);
        for (int column = 0; column < view.columns(); ++column) {
            const bool residue = residue_in_doubt(view, column, threshold);
            const bool presence = presence_in_doubt(view, column, threshold);
            if (!residue && !presence) continue;
            const auto [best, second] = view.best_calls(column);
            tsv.row(ancestors.tree.label[node], column + 1, own[column], numbers[column],
                    reference[column] == '-' ? "gap" : reference.substr(column, 1),
                    residue ? (presence ? "both" : "residue") : "presence", view.presence[column],
                    best.letter, best.letter == 'X' ? NAN : best.probability,
                    best.letter == 'X' ? 'X' : second.letter, best.letter == 'X' ? NAN : second.probability);
        }
    }
}

void write_indels(std::ostream& out, const Ancestors& ancestors, std::span<const int> nodes,
                  const std::string& reference, double threshold) {
    TsvWriter tsv(
        out, "node first_column last_column position reference_position length residues p_present smp", 5);
    const std::vector<std::string> numbers = reference_numbering(reference);
    for (const int node : nodes) {
        const NodeView view = ancestors.view(node);
        const std::vector<std::string> own = own_numbering(view);
        for (const IndelEvent& event : doubtful_indels(view, threshold)) {
            const std::string residues = residues_in(view, event);
            const int first = event.columns.front();
            tsv.row(ancestors.tree.label[node], first + 1, event.columns.back() + 1, own[first],
                    numbers[first], residues.size(), residues, event.probability,
                    view.has_residue(first) ? "present" : "absent");
        }
    }
}

void write_fragments(std::ostream& out, const Alignment& alignment, std::span<const Fragment> fragments) {
    TsvWriter tsv(out, "sequence end missing");
    for (const Fragment& fragment : fragments)
        tsv.row(alignment.names[fragment.row], fragment.end == Terminus::amino ? 'N' : 'C', fragment.missing);
}

void write_changes(std::ostream& out, const Tree& tree, std::span<const Change> changes,
                   const std::string& reference) {
    constexpr std::array kKinds{"substitution", "insertion", "deletion"};
    TsvWriter tsv(out,
                  "from to change kind column last_column reference_position from_residues to_residues "
                  "probability p_any_change",
                  6);
    const std::vector<std::string> numbers = reference_numbering(reference);
    const auto or_gap = [](const std::string& residues) { return residues.empty() ? "gap" : residues; };
    for (const Change& change : changes) {
        tsv.row(tree.label[change.nodes.from], tree.label[change.nodes.to], change_name(change, numbers),
                kKinds.at(static_cast<std::size_t>(change.kind)), change.first_column + 1,
                change.last_column + 1, numbers[change.first_column], or_gap(change.before),
                or_gap(change.after), change.probability, change.any_change);
    }
}

void write_joint_columns(std::ostream& out, const JointReconstruction& joint) {
    TsvWriter tsv(out, "column log_probability proven", 6);
    for (int column = 0; column < std::ssize(joint.log_probability); ++column) {
        tsv.row(column + 1, joint.log_probability[column],
                !std::ranges::binary_search(joint.unproven, column));
    }
}

void write_annotated_tree(std::ostream& out, const Ancestors& ancestors) {
    Tree tree = ancestors.tree;
    const std::string translation = translate_tips(tree);
    // Biopython would take the root's name for its missing length.
    if (std::isnan(tree.length.back())) tree.length.back() = 0;
    const std::vector<double> expected = expected_log_probabilities(ancestors);
    const std::vector<double> scaled = scaled_to_100(expected);
    std::vector<std::string> comments(tree.size());
    for (int node = 0; node < tree.size(); ++node) {
        comments[node] = fmt::format("[&eLnP={:.4f},eLnP_scaled={:.2f}]", expected[node], scaled[node]);
    }
    out << fmt::format("#NEXUS\nbegin trees;\n{}\ttree ancestors = [&{}] {}\nend;\n", translation,
                       is_rooted(tree) ? 'R' : 'U', format_newick(tree, comments));
}

}  // namespace esr::inline formats
