#include "engine/reconstruct/sequences.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace esr::inline reconstruct {
namespace {

using Calls = std::array<Call, kStates + 1>;
using Weights = std::array<double, kStates + 1>;

bool is_doubtful(float presence, double threshold) { return std::min(presence, 1 - presence) > threshold; }

const Dissent* dissent_at(const NodeView& node, int column) {
    const auto found = std::ranges::lower_bound(node.dissent, column, {}, &Dissent::column);
    return found != node.dissent.end() && found->column == column ? &*found : nullptr;
}

/// By column, whether a sequence has a residue. `keeps(event, its probability)` decides each event.
template <class Keeps>
std::vector<bool> occupied_columns(const NodeView& node, Keeps keeps) {
    std::vector<bool> occupied(node.columns());
    for (int column = 0; column < node.columns(); ++column)
        occupied[column] = node.has_residue(column) && column != node.start.added;
    for (int index = 0; index < std::ssize(node.events); ++index) {
        const IndelEvent& event = node.events[index];
        const bool possible = event.outer == kNone || occupied[node.events[event.outer].columns.front()];
        const bool kept = possible && keeps(index, event.probability);
        for (const int column : event.columns) occupied[column] = kept;
    }
    return occupied;
}

std::vector<bool> likeliest_columns(const NodeView& node) {
    return occupied_columns(node, [](int, float probability) { return probability >= 0.5F; });
}

/// Gives the sequence one first methionine. Returns whether that had to be added.
bool begin_with_methionine(const NodeView& node, std::vector<Call>& calls) {
    const auto next_residue = [&](int column) {
        while (column < node.columns() && calls[column].letter == '-') ++column;
        return column;
    };
    const auto best = [&](int column) { return node.best_calls(column)[0]; };
    int first = next_residue(0);
    if (first == node.columns()) return false;
    // Where the first methionine is in doubt, the protein may be one residue longer.
    if (best(first).letter == 'M' && !residue_in_doubt(node, first)) calls[first] = best(first);
    const bool added = calls[first].letter != 'M';
    if (added) {
        int place = kNone;
        for (int column = 0; column < first; ++column) {
            const float least = place == kNone ? 0 : node.presence[place];
            if (node.presence[column] > least && best(column).letter == 'M') place = column;
        }
        if (place != kNone) calls[place] = best(place);
        return true;
    }
    // Aligners scatter the first methionine over several columns, of which an ancestor may get two.
    for (int second = next_residue(first + 1);
         !node.start.repeated && second < node.columns() && calls[second].letter == 'M';
         second = next_residue(second + 1)) {
        if (best(second).letter != 'M') {
            calls[second] = best(second);
            break;
        }
        calls[node.presence[second] > node.presence[first] ? std::exchange(first, second) : second] = Call();
    }
    return false;
}

/// `choose` gives the call at an occupied column.
template <class Choose>
ScoredSequence build(const NodeView& node, const std::vector<bool>& occupied, Choose choose) {
    std::vector<Call> calls(node.columns());
    for (int column = 0; column < node.columns(); ++column) {
        if (occupied[column]) calls[column] = choose(column);
    }
    ScoredSequence result{.added_methionine = node.start.methionine && begin_with_methionine(node, calls)};
    for (const auto [letter, probability] : calls) {
        result.aligned += letter;
        if (letter == '-') continue;
        result.log_probability += floored_log(probability);
        result.expected_mistakes += letter == 'X' ? 1.0 : 1.0 - probability;
    }
    result.length = static_cast<int>(result.protein().size());
    return result;
}

ScoredSequence most_probable_in(const NodeView& node, const std::vector<bool>& occupied) {
    return build(node, occupied, [&](int column) { return node.best_calls(column)[0]; });
}

/// Relative to the best, so that a low temperature cannot take every weight to zero.
double sampling_weight(double probability, double best, const Sampling& sampling) {
    if (probability < best && probability <= sampling.threshold) return 0;
    return std::pow(probability / best, 1 / sampling.temperature);
}

bool draw_event(Random& random, double probability, const Sampling& sampling) {
    const double best = std::max(probability, 1 - probability);
    const std::array weights{sampling_weight(1 - probability, best, sampling),
                             sampling_weight(probability, best, sampling)};
    return draw_weighted(random, weights) == 1;
}

}  // namespace

Calls NodeView::calls(int column) const {
    Calls result;
    const auto other = std::ranges::lower_bound(others, column, {}, &OtherLetter::column);
    if (other != others.end() && other->column == column) result.back() = {other->letter, other->probability};
    for (int state = 0; state < kStates; ++state)
        result[state] = {kLetters[state], residues[column][state] * (1 - result.back().probability)};
    return result;
}

std::array<Call, 2> NodeView::best_calls(int column) const {
    Calls all = calls(column);
    std::array<Call, 2> best;
    for (Call& call : best)
        call = std::exchange(*std::ranges::max_element(all, {}, &Call::probability), Call{'-', -1});
    return best;
}

std::string ScoredSequence::protein() const {
    std::string letters = without_gaps(aligned);
    if (added_methionine && !letters.starts_with('M')) letters.insert(0, 1, 'M');
    return letters;
}

ScoredSequence score_sequence(const NodeView& node, std::string_view letters) {
    return build(node, likeliest_columns(node), [&](int column) {
        const Calls calls = node.calls(column);
        return calls.back().probability >= 0.5F ? calls.back() : calls[kLetters.find(letters[column])];
    });
}

ScoredSequence most_probable(const NodeView& node) { return most_probable_in(node, likeliest_columns(node)); }

ScoredSequence with_other_side(const NodeView& node, int event) {
    const auto keeps = [&](int index, float probability) {
        return (probability >= 0.5F) != (index == event);
    };
    return most_probable_in(node, occupied_columns(node, keeps));
}

ScoredSequence alt_all(const NodeView& node, double threshold) {
    const auto keeps = [&](int, float probability) {
        return (probability >= 0.5F) != is_doubtful(probability, threshold);
    };
    return build(node, occupied_columns(node, keeps), [&](int column) {
        const auto [first, second] = node.best_calls(column);
        if (second.probability > threshold) return second;
        const Dissent* other = dissent_at(node, column);
        return other == nullptr || other->letter == '-' ? first
                                                        : node.calls(column)[kLetters.find(other->letter)];
    });
}

std::vector<ScoredSequence> sample_sequences(const NodeView& node, const Sampling& sampling, int count,
                                             Random& random) {
    std::vector<Calls> calls(node.columns());
    std::vector<Weights> weights(node.columns());
    for (int column = 0; column < node.columns(); ++column) {
        if (node.presence[column] == 0) continue;
        calls[column] = node.calls(column);
        const float best = node.best_calls(column)[0].probability;
        std::ranges::transform(calls[column], weights[column].begin(),
                               [&](Call call) { return sampling_weight(call.probability, best, sampling); });
    }
    const auto keeps = [&](int index, float probability) {
        const int outer = node.events[index].outer;
        return draw_event(random, probability / (outer == kNone ? 1 : node.events[outer].probability),
                          sampling);
    };
    std::vector<ScoredSequence> samples(count);
    for (ScoredSequence& sample : samples) {
        sample = build(node, occupied_columns(node, keeps),
                       [&](int column) { return calls[column][draw_weighted(random, weights[column])]; });
    }
    return samples;
}

double expected_log_probability(const NodeView& node) {
    double sum = 0;
    for (int column = 0; column < node.columns(); ++column) {
        if (!node.has_residue(column)) continue;
        for (const double probability : node.residues[column]) {
            if (probability > 0) sum += probability * std::log(probability);
        }
    }
    return sum;
}

std::vector<double> scaled_to_100(std::vector<double> values) {
    if (values.empty()) return values;
    const auto [least, most] = std::ranges::minmax(values);
    for (double& value : values) value = most > least ? 100 * ((value - least) / (most - least)) : 100;
    return values;
}

bool residue_in_doubt(const NodeView& node, int column, double threshold) {
    if (!node.has_residue(column)) return false;
    const Call best = node.best_calls(column)[0];
    return best.letter == 'X' || best.probability < 1 - threshold || dissent_at(node, column) != nullptr;
}

bool presence_in_doubt(const NodeView& node, int column, double threshold) {
    return is_doubtful(node.presence[column], threshold);
}

std::vector<IndelEvent> doubtful_indels(const NodeView& node, double threshold) {
    std::vector<IndelEvent> events;
    std::ranges::copy_if(node.events, std::back_inserter(events),
                         [&](const IndelEvent& event) { return is_doubtful(event.probability, threshold); });
    return events;
}

std::string residues_in(const NodeView& node, const IndelEvent& event) {
    std::string residues;
    for (const int column : event.columns) residues += node.best_calls(column)[0].letter;
    return residues;
}

std::vector<std::string> own_numbering(const NodeView& node) {
    const ScoredSequence best = most_probable(node);
    return reference_numbering(best.aligned,
                               best.length - static_cast<int>(without_gaps(best.aligned).size()));
}

std::vector<std::string> reference_numbering(std::string_view aligned, int before) {
    std::vector<std::string> numbers;
    int position = before;
    int inserted = 0;
    for (const char letter : aligned) {
        inserted = letter == '-' ? inserted + 1 : 0;
        if (inserted == 0) ++position;
        numbers.push_back(std::to_string(position));
        if (inserted > 0) numbers.back().append("+").append(std::to_string(inserted));
    }
    return numbers;
}

std::string without_gaps(std::string aligned) {
    std::erase(aligned, '-');
    return aligned;
}

}  // namespace esr::inline reconstruct
