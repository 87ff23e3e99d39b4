#include "io/formats/variation_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "engine/core/tree_edit.hpp"
#include "io/formats/names.hpp"
#include "io/formats/tree/tips.hpp"
#include "io/formats/tree/tree_file.hpp"
#include "io/formats/tsv.hpp"
#include "models/vectors.hpp"

namespace esr::inline formats {
namespace {

/// For each of the alignment's names, its place among another file's. Throws unless all are there, and with
/// `common_names` off unless there are no others.
std::vector<int> places_of(const Source& source, const Alignment& alignment,
                           const std::vector<std::string>& others, bool common_names) {
    // Either side may have descriptions after its names.
    const NameMatch match = match_names(alignment.names, others);
    std::vector<int> places = match.tip;
    if (match.pairs() < alignment.sequences()) {
        const NameMatch reverse = match_names(others, alignment.names);
        for (int other = 0; other < std::ssize(others) && reverse.pairs() == alignment.sequences(); ++other)
            if (reverse.tip[other] != kNone) places[reverse.tip[other]] = other;
    }
    if (const auto lacking = std::ranges::find(places, kNone); lacking != places.end()) {
        if (!match.ambiguity.empty()) source.fail(match.ambiguity);
        source.fail("it lacks the sequence {}", quote(alignment.names[lacking - places.begin()]));
    }
    for (int other = 0; other < std::ssize(others) && !common_names && others.size() > places.size();
         ++other) {
        if (std::ranges::count(places, other) == 0)
            source.fail("it has {}, which the family lacks; --common-names leaves such names out",
                        quote(others[other]));
    }
    return places;
}

bool is_chain(std::string_view text) {
    return contains(text, "tree gen.") || contains(text, "tree rep.") || contains(text, "tree STATE_");
}

std::string residues_of(std::string row) {
    std::erase_if(row, [](char letter) { return letter == '-' || letter == '?' || letter == '*'; });
    return row;
}

}  // namespace

std::vector<Tree> read_tree_sample(const std::string& path, const Alignment& alignment,
                                   std::optional<int> burn_in, bool common_names,
                                   std::vector<std::string>& notes) {
    const std::string text = read_text(path);
    const Source source{text, path};
    if (contains(text, "[&W 0."))
        source.fail(
            "its trees have weights, as in a .trprobs file: give the sampled trees themselves, such as "
            ".run1.t");
    const int count = for_each_tree(
        source, [](const Tree&) {}, notes);
    if (count == 0) source.fail("holds no tree");
    const auto dropped =
        static_cast<int>(std::int64_t{count} * burn_in.value_or(is_chain(text) ? 25 : 0) / 100);
    const std::vector<int> wanted = evenly_spaced(count - dropped, kMostSampledTrees);
    if (dropped > 0)
        notes.push_back(fmt::format("{}: dropping the first {} of its {} trees; --burn-in sets that share",
                                    path, dropped, count));
    if (std::ssize(wanted) < count - dropped)
        notes.push_back(
            fmt::format("{}: taking {} of {} trees, evenly spaced", path, wanted.size(), count - dropped));

    std::vector<Tree> trees;
    std::vector<std::string> known;
    std::vector<int> places;
    int number = 0;
    const auto keep = [&](Tree tree) {
        if (!std::ranges::binary_search(wanted, number++ - dropped)) return;
        std::vector<int> tips = find_tips(tree);
        std::ranges::sort(tips, {}, [&](int tip) -> const std::string& { return tree.label[tip]; });
        if (std::vector<std::string> labels = labels_of(tree, tips); labels != known) {
            known = std::move(labels);
            places =
                places_of({text, fmt::format("{}, tree {}", path, number)}, alignment, known, common_names);
        }
        for (int row = 0; row < alignment.sequences(); ++row) tree.sequence[tips[places[row]]] = row;
        if (tips.size() > places.size()) tree = prune(tree);
        tree.label.assign(tree.size(), "");
        tree.support = {};
        trees.push_back(std::move(tree));
    };
    std::vector<std::string> repeated;
    for_each_tree(source, keep, repeated);
    return trees;
}

Alignment read_other_alignment(const std::string& path, const Alignment& alignment,
                               const FamilyOptions& options) {
    const Alignment other = read_family({.alignment_path = path,
                                         .alphabet = alignment.alphabet,
                                         .own_tree = OwnTree::ignored,
                                         .reading = options.reading})
                                .alignment;
    const Source source{{}, path};
    if (std::max(other.columns(), alignment.columns()) > kMostRealignedColumns)
        source.fail("alignments can be compared only up to {} columns", kMostRealignedColumns);
    Alignment result = alignment;
    result.rows = vector_of(places_of(source, alignment, other.names, options.common_names),
                            [&](int row) { return other.rows[row]; });
    for (int row = 0; row < alignment.sequences(); ++row) {
        const std::string own = residues_of(alignment.rows[row]), theirs = residues_of(result.rows[row]);
        if (own == theirs) continue;
        source.fail(
            "its {} differs from the family's at residue {}: it must align the same sequences, and neither "
            "may be trimmed",
            quote(alignment.names[row]), std::ranges::mismatch(own, theirs).in1 - own.begin() + 1);
    }
    return result;
}

void write_robustness(std::ostream& out, const Ancestors& ancestors, const Robustness& robustness,
                      double threshold) {
    TsvWriter tsv(out,
                  "node tips clade_frequency by_models by_trees by_alignments sensitive_sites newly_doubtful "
                  "insertions",
                  5);
    const std::vector<int> tips = tip_counts(ancestors.tree);
    for (const NodeRobustness& node : robustness.nodes) {
        const Sensitivity counts = sensitivity(robustness, node, ancestors, threshold);
        tsv.row(ancestors.tree.label[node.node], tips[node.node], node.clade_frequency, counts.by_kind,
                counts.sites, counts.newly_doubtful, counts.insertions);
    }
}

void write_sensitive_sites(std::ostream& out, const Ancestors& ancestors, const Robustness& robustness,
                           const std::string& reference) {
    constexpr std::array kKinds{"model", "trees", "alignment"};
    TsvWriter tsv(
        out,
        "node column position reference_position best p_best change alternative kind under share doubtful",
        5);
    const std::vector<std::string> numbers = reference_numbering(reference);
    for (const NodeRobustness& node : robustness.nodes) {
        const NodeView view = ancestors.view(node.node);
        const std::vector<std::string> own = own_numbering(view);
        std::vector<SiteChange> changes = node.changes;
        std::ranges::stable_sort(changes, {}, &SiteChange::column);
        for (const auto& [column, residues, inserted, variation, share, doubtful] : changes) {
            const Call best = inserted ? Call{'-', NAN} : view.best_calls(column)[0];
            const auto& [kind, name] = robustness.variations[variation];
            tsv.row(ancestors.tree.label[node.node], column + 1, column == kNone ? "0" : own[column],
                    column == kNone ? "0" : numbers[column], inserted ? "gap" : std::string{best.letter},
                    best.probability,
                    inserted          ? "insertion"
                    : residues == "-" ? "deletion"
                                      : "substitution",
                    residues == "-" ? "gap" : residues, kKinds.at(static_cast<std::size_t>(kind)), name,
                    share, doubtful && !inserted);
        }
    }
}

}  // namespace esr::inline formats
