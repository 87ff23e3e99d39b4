#include "engine/reconstruct/changes.hpp"

#include <algorithm>
#include <cmath>

#include "engine/reconstruct/pairs.hpp"

namespace esr::inline reconstruct {
namespace {

/// Neighbouring columns are two insertions or deletions if their probabilities differ by more.
constexpr double kSameIndel = 0.3;
constexpr char kUnseen = '?';

int state_of(char letter) { return single_state(state_set(letter)); }
bool is_rare(char letter) { return letter == 'U' || letter == 'O'; }
bool is_known(char letter) { return state_of(letter) >= 0 || is_rare(letter); }

/// One change for each column in which the nodes differ.
void add_differences(std::vector<Change>& changes, const Alignment& alignment, const Ancestors& ancestors,
                     NodePair nodes) {
    std::string from = aligned_sequence(alignment, ancestors, nodes.from);
    std::string to = aligned_sequence(alignment, ancestors, nodes.to);
    // The first methionine is the same residue, in whichever columns the aligner has put it.
    const std::size_t starts[] = {from.find_first_not_of('-'), to.find_first_not_of('-')};
    if (ancestors.starts.back().methionine && std::max(starts[0], starts[1]) < from.size()) {
        const auto is_alone = [](const std::string& own, const std::string& other, std::size_t at) {
            return own[at] == 'M' && other[at] == '-';
        };
        const auto has_no_column = [&](int node, const std::string& own, std::size_t at) {
            return own[at] != 'M' && ancestors.starts[node].methionine;
        };
        const bool from_alone = is_alone(from, to, starts[0]);
        const bool to_alone = is_alone(to, from, starts[1]);
        if ((from_alone || has_no_column(nodes.from, from, starts[0])) &&
            (to_alone || has_no_column(nodes.to, to, starts[1]))) {
            if (from_alone) from[starts[0]] = '-';
            if (to_alone) to[starts[1]] = '-';
        }
    }
    for (int column = 0; column < alignment.columns(); ++column) {
        const char before = from[column], after = to[column];
        if (before == after || before == kUnseen || after == kUnseen) continue;
        if (before == '-') {
            changes.push_back({nodes, ChangeKind::insertion, column, column, "", {after}});
        } else if (after == '-') {
            changes.push_back({nodes, ChangeKind::deletion, column, column, {before}, ""});
        } else if (is_known(before) && is_known(after)) {
            changes.push_back({nodes, ChangeKind::substitution, column, column, {before}, {after}});
        }
    }
}

/// To or from `U` or `O`, which is a trait of its own beside the twenty residues.
void weigh_rare(Change& change, const Alignment& alignment, const Ancestors& ancestors) {
    const bool lost = is_rare(change.before[0]);
    const int column = change.first_column;
    const StatePair pair{0, change.nodes.from, lost ? 1 : 0, change.nodes.to, lost ? 0 : 1};
    const PairProbability trait =
        presence_pairs(letter_trait(alignment, column, (lost ? change.before : change.after)[0]),
                       ancestors.tree, trait_model(ancestors.tree), {&pair, 1})
            .front();
    const int other = lost ? change.nodes.to : change.nodes.from;
    const int state = state_of((lost ? change.after : change.before)[0]);
    change.probability =
        trait.pair *
        (ancestors.tree.is_tip(other) || state < 0 ? 1 : ancestors.residues[other][column][state]);
    change.any_change = trait.different;
}

/// A change is as probable as its reverse, plus the difference of the nodes' probabilities of a residue.
/// Those allow for fragments and neighbouring columns. The reverse is rare, and comes from the column alone.
void weigh_indel(Change& change, const Ancestors& ancestors, const PairProbability& found) {
    const auto presence = [&](int node) -> double {
        return ancestors.presence.probability[node][change.first_column];
    };
    const bool deleted = change.kind == ChangeKind::deletion;
    const double holder = presence(deleted ? change.nodes.from : change.nodes.to);
    const double other = presence(deleted ? change.nodes.to : change.nodes.from);
    const double reverse = std::min({found.different - found.pair, other, 1 - holder});
    change.probability = holder - other + reverse;
    change.any_change = change.probability + reverse;
}

/// Makes one change of each run of inserted or deleted columns, with their mean probability.
std::vector<Change> join_indels(const std::vector<Change>& columns, const Ancestors& ancestors) {
    std::vector<Change> joined;
    const auto continues = [&](const Change& run, const Change& next) {
        if (run.nodes != next.nodes || run.kind != next.kind || run.kind == ChangeKind::substitution)
            return false;
        for (int column = run.last_column + 1; column < next.first_column; ++column) {
            if (ancestors.view(run.nodes.from).has_residue(column)) return false;
        }
        return std::abs(run.probability - next.probability) <= kSameIndel;
    };
    for (const Change& next : columns) {
        if (joined.empty() || !continues(joined.back(), next)) {
            joined.push_back(next);
            continue;
        }
        Change& run = joined.back();
        run.last_column = next.last_column;
        run.before += next.before;
        run.after += next.after;
        const double share = 1.0 / static_cast<double>(run.before.size() + run.after.size());
        run.probability = std::lerp(run.probability, next.probability, share);
        run.any_change = std::lerp(run.any_change, next.any_change, share);
    }
    return joined;
}

}  // namespace

std::string aligned_sequence(const Alignment& alignment, const Ancestors& ancestors, int node) {
    if (!ancestors.tree.is_tip(node)) return most_probable(ancestors.view(node)).aligned;
    const int row = ancestors.tree.sequence[node];
    std::string letters = alignment.rows[row];
    for (int column = 0; column < alignment.columns(); ++column) {
        const Occupancy seen = ancestors.observed[row][column];
        if (seen != Occupancy::residue) letters[column] = seen == Occupancy::gap ? '-' : kUnseen;
    }
    return letters;
}

std::vector<Change> find_changes(Executor& executor, const Alignment& alignment, const Ancestors& ancestors,
                                 const Partition& partition, std::span<const NodePair> pairs) {
    std::vector<Change> changes;
    for (const NodePair nodes : pairs) add_differences(changes, alignment, ancestors, nodes);
    if (changes.empty()) return changes;

    std::vector<Change*> substitutions, indels;
    std::vector<StatePair> residues, gaps;
    for (Change& change : changes) {
        const auto [from, to] = change.nodes;
        const int deleted = change.kind == ChangeKind::deletion ? 1 : 0;
        if (change.kind != ChangeKind::substitution) {
            indels.push_back(&change);
            gaps.push_back({change.first_column, from, deleted, to, 1 - deleted});
        } else if (is_rare(change.before[0]) || is_rare(change.after[0])) {
            weigh_rare(change, alignment, ancestors);
        } else {
            substitutions.push_back(&change);
            residues.push_back(
                {change.first_column, from, state_of(change.before[0]), to, state_of(change.after[0])});
        }
    }
    const std::vector<PairProbability> of_residues =
        residue_pairs(executor, alignment, ancestors.tree, partition, residues);
    for (std::size_t i = 0; i < substitutions.size(); ++i) {
        substitutions[i]->probability = of_residues[i].pair;
        substitutions[i]->any_change = of_residues[i].different;
    }
    const std::vector<PairProbability> of_gaps =
        presence_pairs(ancestors.observed, ancestors.tree, ancestors.presence.model, gaps);
    for (std::size_t i = 0; i < indels.size(); ++i) weigh_indel(*indels[i], ancestors, of_gaps[i]);
    return join_indels(changes, ancestors);
}

std::string change_name(const Change& change, const std::vector<std::string>& numbers) {
    std::string place = numbers[change.first_column];
    if (change.kind == ChangeKind::substitution) return change.before + place + change.after;
    if (change.last_column != change.first_column) place += '_' + numbers[change.last_column];
    return place + (change.kind == ChangeKind::insertion ? "ins" + change.after : "del" + change.before);
}

}  // namespace esr::inline reconstruct
