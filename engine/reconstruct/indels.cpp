#include "engine/reconstruct/indels.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace esr::inline reconstruct {
namespace {

/// A column this near to 0 or 1 is in no event.
constexpr float kSure = 0.01F;
/// Two columns come and go together if their log-odds differ by less than this at the node,
constexpr double kSameOdds = 1.5;
/// and their probabilities by less than this at each adjacent node. The same branches then made both
/// doubtful.
constexpr float kSameAround = 0.5F;
/// A column that is likelier than this stands between the less likely ones on its two sides.
constexpr float kParts = 0.2F;
/// An event this near to even odds is a tie.
constexpr float kTie = 0.05F;

using Matrix = std::vector<std::vector<float>>;

double log_odds(float probability) { return std::log(probability / (1.0 - probability)); }

std::vector<IndelEvent> find_events(const Matrix& probability, int node, const std::vector<int>& adjacent) {
    const std::vector<float>& own = probability[node];
    std::vector<IndelEvent> events;
    std::vector<int> open;
    for (int column = 0; column < std::ssize(own); ++column) {
        if (own[column] >= 1 - kSure) open.clear();
        if (own[column] >= 1 - kSure || own[column] <= kSure) continue;
        const auto is_alike = [&](int event) {
            const int last = events[event].columns.back();
            return std::abs(log_odds(own[column]) - log_odds(own[last])) < kSameOdds &&
                   std::ranges::all_of(adjacent, [&](int other) {
                       return std::abs(probability[other][column] - probability[other][last]) < kSameAround;
                   });
        };
        const auto alike = std::find_if(open.rbegin(), open.rend(), is_alike);
        const int event = alike != open.rend() ? *alike : static_cast<int>(events.size());
        if (alike == open.rend()) {
            events.emplace_back();
            open.push_back(event);
        }
        events[event].columns.push_back(column);
        std::erase_if(open, [&](int other) {
            return other != event && own[column] > std::max(kParts, own[events[other].columns.back()]);
        });
    }
    for (IndelEvent& event : events) {
        double sum = 0;
        for (const int column : event.columns) sum += own[column];
        event.probability = static_cast<float>(sum / event.columns.size());
    }
    return events;
}

void link_nested(std::vector<IndelEvent>& events) {
    for (int inner = 0; inner < std::ssize(events); ++inner) {
        for (int outer = 0; outer < inner; ++outer) {
            if (events[outer].columns.back() > events[inner].columns.back() &&
                events[outer].probability >= events[inner].probability)
                events[inner].outer = outer;
        }
    }
}

/// Residues that only one child of a halfway root has are as likely inserted there as deleted in the other.
/// All such events fall just under 0.5, and leaving them all out would make the root too short. So ties are
/// kept until they give their expected length, and their probabilities move to the side of 0.5 that says so.
void settle_ties(std::vector<IndelEvent>& events) {
    std::vector<IndelEvent*> ties;
    double expected = 0;
    for (IndelEvent& event : events) {
        if (std::abs(event.probability - 0.5F) > kTie || event.outer != kNone) continue;
        ties.push_back(&event);
        expected += double{event.probability} * event.columns.size();
    }
    std::ranges::stable_sort(ties, std::greater{}, &IndelEvent::probability);
    for (IndelEvent* tie : ties) {
        const auto length = static_cast<double>(tie->columns.size());
        const bool kept = length / 2 <= expected;
        if (kept) expected -= length;
        tie->probability = kept ? std::max(tie->probability, 0.5F) : std::min(tie->probability, 0.499F);
    }
}

}  // namespace

std::vector<std::vector<IndelEvent>> group_indels(const Tree& tree, Matrix& probability) {
    std::vector<std::vector<int>> adjacent = children(tree);
    std::vector<std::vector<IndelEvent>> events(tree.size());
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) continue;
        if (node != tree.root()) adjacent[node].push_back(tree.parent[node]);
        events[node] = find_events(probability, node, adjacent[node]);
        link_nested(events[node]);
        settle_ties(events[node]);
    }
    for (int node = 0; node < tree.size(); ++node) {
        for (IndelEvent& event : events[node]) {
            if (event.outer != kNone)
                event.probability = std::min(event.probability, events[node][event.outer].probability);
            for (const int column : event.columns) probability[node][column] = event.probability;
        }
    }
    return events;
}

}  // namespace esr::inline reconstruct
