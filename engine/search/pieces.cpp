#include "engine/search/pieces.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "engine/likelihood/float_likelihood.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

constexpr int kColumnsInTask = kernel::kBandRows;

/// Cuts a tree from the tips up. A node is named by its end towards tip 0.
class Cutter {
public:
    Cutter(const Topology& whole, int most_nodes, Random& random, const std::vector<char>& avoided)
        : whole_(whole), least_(most_nodes / 4), nodes_(whole.ends()), merit_(whole.ends()) {
        const std::vector<int> order = branches_in_order(whole);
        for (auto end = order.rbegin(); end != order.rend(); ++end) {
            if (whole.is_tip(*end)) continue;
            constexpr double kShortLength = 0.01, kAvoided = 1e-9;
            merit_[*end] = (whole.length[*end] + kShortLength) * (0.1 + draw_uniform(random)) *
                           (avoided.empty() || avoided[*end] == 0 ? 1 : kAvoided);
            nodes_[*end] = 1 + nodes_[child(*end, 0)] + nodes_[child(*end, 1)];
            while (nodes_[*end] > most_nodes) cut_below(*end);
        }
        take(order.front());
    }

    std::vector<Piece> pieces;

private:
    [[nodiscard]] int child(int node, int which) const {
        return whole_.across[which == 0 ? whole_.next(node) : whole_.previous(node)];
    }

    /// Those that no piece has yet, each before its children.
    [[nodiscard]] std::vector<int> nodes_from(int top) const {
        std::vector<int> found{top};
        for (std::size_t k = 0; k < found.size(); ++k)
            for (const int which : {0, 1})
                if (nodes_[child(found[k], which)] > 0) found.push_back(child(found[k], which));
        return found;
    }

    void take(int top) {
        pieces.push_back(piece_of(whole_, nodes_from(top)));
        nodes_[top] = 0;
    }

    void cut_below(int top) {
        const std::vector<int> below = nodes_from(top);
        take(*std::ranges::max_element(below.begin() + 1, below.end(), {}, [&](int node) {
            return nodes_[node] < least_ ? 0 : nodes_[node] * merit_[node];
        }));
        const std::vector<int> left = nodes_from(top);
        for (auto node = left.rbegin(); node != left.rend(); ++node)
            nodes_[*node] = 1 + nodes_[child(*node, 0)] + nodes_[child(*node, 1)];
    }

    const Topology& whole_;
    int least_;
    std::vector<int> nodes_;     ///< By node, how many at or below it are still joined to it.
    std::vector<double> merit_;  ///< Of a cut above a node.
};

/// Some columns of the alignment, as one task has them.
struct Slice {
    std::vector<std::string> columns;
    std::vector<int> blocks;
};

struct SliceResult {
    double log_likelihood = 0;
    ComponentLists lists;
    std::vector<std::vector<SubtreePartial>> partials;
};

SliceResult pass_over_slice(const Slice& slice, const Partition& partition, const Topology& whole,
                            const std::vector<int>& subtrees, const Fidelity& fidelity, const int& most) {
    SitePatterns data{expand(partition), {}, std::vector<double>(slice.columns.size(), 1)};
    for (std::size_t j = 0; j < slice.columns.size(); ++j) {
        Column& column = data.patterns.emplace_back(whole.tips);
        std::ranges::transform(slice.columns[j], column.begin(), state_set);
        column.components.block = slice.blocks[j];
    }
    keep_likely_components(data, to_tree(whole), fidelity, most);
    FloatLikelihood likelihood(data, whole);
    SliceResult result{likelihood.log_likelihood(0), vector_of(data.patterns, &Column::components)};
    result.partials.resize(slice.columns.size());
    for (const int end : subtrees) {
        const auto by_column = likelihood.partials(end);
        for (std::size_t j = 0; j < by_column.size(); ++j)
            result.partials[j].insert(result.partials[j].end(), by_column[j].begin(), by_column[j].end());
    }
    return result;
}

const TaskKind kSlices("passes over a large tree", pass_over_slice);

/// A gap if the subtree has only those.
char likeliest_letter(const SubtreePartial& partial) {
    const auto [least, most] = std::minmax_element(partial.begin(), partial.end() - 1);
    return *least > 0.999F * *most ? '-' : kLetters[most - partial.begin()];
}

}  // namespace

Piece piece_of(const Topology& whole, std::span<const int> nodes) {
    std::vector<int> inner;
    for (const int end : nodes) inner.insert(inner.end(), {end, whole.next(end), whole.previous(end)});
    Piece piece{Topology(static_cast<int>(nodes.size()) + 2)};
    std::unordered_map<int, int> own;
    for (int k = 0; k < std::ssize(inner); ++k) own[inner[k]] = piece.topology.tips + k;
    for (const int end : inner)
        if (!own.contains(whole.across[end])) piece.ends.push_back(whole.across[end]);
    const auto sequences = std::stable_partition(piece.ends.begin(), piece.ends.end(),
                                                 [&](int end) { return !whole.is_tip(end); });
    piece.subtrees = static_cast<int>(sequences - piece.ends.begin());
    for (int tip = 0; tip < piece.topology.tips; ++tip) own[piece.ends[tip]] = tip;
    piece.ends.insert(piece.ends.end(), inner.begin(), inner.end());
    for (const int end : inner) piece.topology.join(own[end], own[whole.across[end]], whole.length[end]);
    return piece;
}

std::vector<Piece> cut_into_pieces(const Topology& whole, int most_tips, Random& random,
                                   const std::vector<char>& avoided) {
    return Cutter(whole, most_tips - 2, random, avoided).pieces;
}

Topology with_pieces(const Topology& whole, std::span<const Piece> pieces,
                     std::span<const Topology> arranged) {
    Topology joined = whole;
    // By each end of a cut branch in the old tree: the end that now stands in its place, and the length
    // there.
    std::unordered_map<int, std::pair<int, double>> loose;
    for (std::size_t k = 0; k < pieces.size(); ++k) {
        const std::vector<int>& ends = pieces[k].ends;
        for (int end = 0; end < arranged[k].ends(); ++end) {
            const int other = arranged[k].across[end];
            if (end < pieces[k].subtrees) {
                loose[whole.across[ends[end]]] = {ends[other], arranged[k].length[end]};
            } else if (other > end) {
                joined.join(ends[end], ends[other], arranged[k].length[end]);
            }
        }
    }
    for (const auto& [old, here] : loose) {
        if (old > whole.across[old]) continue;
        const auto& there = loose.at(whole.across[old]);
        const auto change = [before = whole.length[old]](double length) { return std::abs(length - before); };
        joined.join(here.first, there.first, std::ranges::max(here.second, there.second, {}, change));
    }
    return joined;
}

SitePatterns piece_patterns(const PieceData& data, const Mixture& mixture) {
    const int columns = data.alignment.columns();
    SitePatterns patterns{mixture,       {},           std::vector<double>(columns, 1), counting(columns),
                          data.subtrees, data.partials};
    for (int j = 0; j < columns; ++j) {
        patterns.patterns.push_back(column_states(data.alignment, j));
        patterns.patterns.back().components = data.lists[j];
    }
    return patterns;
}

PiecePass::PiecePass(Executor& executor, const Alignment& alignment, const Partition& partition,
                     const Topology& whole, std::span<const Piece> pieces, Fidelity fidelity)
    : alignment_(alignment), pieces_(pieces), lists_(alignment.columns()), partials_(alignment.columns()) {
    std::vector<int> subtrees;
    for (const Piece& piece : pieces) {
        first_cut_.push_back(static_cast<int>(subtrees.size()));
        subtrees.insert(subtrees.end(), piece.ends.begin(), piece.ends.begin() + piece.subtrees);
    }
    const auto make_slice = [&](std::size_t task) {
        const int first = static_cast<int>(task) * kColumnsInTask;
        Slice slice{std::vector<std::string>(std::min(kColumnsInTask, alignment.columns() - first))};
        for (const std::string& row : alignment.rows)
            for (std::size_t j = 0; j < slice.columns.size(); ++j) slice.columns[j] += row[first + j];
        for (int j = 0; j < std::ssize(slice.columns); ++j)
            slice.blocks.push_back(partition.block_of(first + j));
        return slice;
    };
    std::vector<double> values((alignment.columns() + kColumnsInTask - 1) / kColumnsInTask);
    kSlices.open(executor, partition, whole, subtrees, fidelity, most_components(alignment))
        .run(values.size(), make_slice, [&](std::size_t task, SliceResult result) {
            values[task] = result.log_likelihood;
            std::ranges::move(result.lists, &lists_[task * kColumnsInTask]);
            std::ranges::move(result.partials, &partials_[task * kColumnsInTask]);
        });
    log_likelihood_ = sum_of(values);
}

PieceData PiecePass::data(std::size_t piece) const {
    const int tips = pieces_[piece].topology.tips, subtrees = pieces_[piece].subtrees;
    PieceData data{.subtrees = subtrees};
    data.alignment.rows.resize(tips);
    std::string letters(tips, '-');
    for (int j = 0; j < alignment_.columns(); ++j) {
        const std::size_t terms = lists_[j].terms.size();
        const auto partial = [&](int tip, std::size_t term) -> const SubtreePartial& {
            return partials_[j][(first_cut_[piece] + tip) * terms + term];
        };
        for (int tip = 0; tip < tips; ++tip) {
            letters[tip] = tip < subtrees ? likeliest_letter(partial(tip, 0))
                                          : alignment_.rows[pieces_[piece].ends[tip]][j];
        }
        // The first column stays, so that there is one.
        if (j > 0 && std::ranges::count(letters, '-') >= tips - 1) continue;
        for (int tip = 0; tip < tips; ++tip) data.alignment.rows[tip] += letters[tip];
        data.lists.push_back(lists_[j]);
        std::vector<SubtreePartial>& own = data.partials.emplace_back();
        for (std::size_t term = 0; term < terms; ++term)
            for (int tip = 0; tip < subtrees; ++tip) own.push_back(partial(tip, term));
    }
    return data;
}

double piece_pass_bytes(const Alignment& alignment, const Partition& partition) {
    // With one term a band may be partly empty, but it never has fewer than one row.
    const double terms = most_terms(alignment, partition);
    const double bands = partition.models.size() == 1 && partition.models[0].classes.size() == 1
                             ? 2 * terms
                             : std::min<double>(components(partition).size(), terms * kColumnsInTask);
    return std::max(evaluation_bytes(alignment.sequences(), components(partition).size()),
                    2.2 * alignment.sequences() * bands * sizeof(kernel::Band));
}

}  // namespace esr::inline search
