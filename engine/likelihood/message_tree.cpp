#include "engine/likelihood/message_tree.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace esr::inline likelihood {
namespace {

/// Newton's method stops when it expects to gain less.
constexpr double kBranchTolerance = 1e-4;
constexpr int kMostNewtonSteps = 30;

/// The next length to try. Near zero a needed branch gives a ln t - b t, on which Newton's step only doubles
/// t.
double newton_step(double t, const auto& at) {
    if (at.second >= 0) return at.first > 0 ? 2 * t + 0.01 : t / 4;
    const double plain = t - at.first / at.second;
    const double a = -at.second * t * t;
    const double b = a / t - at.first;
    return at.first > 0 && b > 0 ? std::max(plain, std::min(a / b, 3 * t + 0.01)) : plain;
}

}  // namespace

void MessageTree::reset(const Topology& topology) {
    topology_ = topology;
    current_.assign(topology.ends(), 0);
    for (Slot& slot : slots_) slot.end = kNone;
}

void MessageTree::forget_side(int end) {
    for (Slot& slot : slots_)
        if (slot.end == end) slot.end = kNone;
}

void MessageTree::outdate_beyond(int end) {
    current_[end] = 0;
    for (to_outdate_.assign(1, end); !to_outdate_.empty();) {
        const int entry = topology_.across[to_outdate_.back()];
        to_outdate_.pop_back();
        if (entry == kNone || topology_.is_tip(entry)) continue;
        for (const int exit : {topology_.next(entry), topology_.previous(entry)}) {
            forget_side(exit);
            if (std::exchange(current_[exit], 0) != 0) to_outdate_.push_back(exit);
        }
    }
}

void MessageTree::outdate_tip(int tip) {
    forget_side(tip);
    outdate_beyond(tip);
}

void MessageTree::assign(const Topology& topology) {
    std::vector<int>& changed = to_update_;
    changed.clear();
    for (int end = 0; end < topology.ends(); ++end) {
        if (topology_.across[end] != topology.across[end] || topology_.length[end] != topology.length[end])
            changed.push_back(end);
    }
    topology_ = topology;
    for (const int end : changed) outdate_beyond(end);
}

int MessageTree::borrow_slot() {
    // An outdated one is likelier to be in the processor's cache than the oldest.
    auto* slot = std::ranges::find(slots_, kNone, &Slot::end);
    if (slot == slots_.end()) slot = std::ranges::min_element(slots_, {}, &Slot::used);
    *slot = {topology_.ends(), false, ++clock_};
    return static_cast<int>(slot - slots_.begin());
}

int MessageTree::side(int end, bool rotated) {
    int slot = static_cast<int>(std::ranges::find(slots_, end, &Slot::end) - slots_.begin());
    if (slot < kSlots) {
        if (rotated && !std::exchange(slots_[slot].rotated, true)) rotate(slot);
    } else if (topology_.is_tip(end)) {
        slot = borrow_slot();
        slots_[slot].rotated = set_tip(slot, end, rotated);
    } else {
        const int first = topology_.across[topology_.next(end)];
        const int second = topology_.across[topology_.previous(end)];
        update_message(first);
        update_message(second);
        slot = borrow_slot();
        meet(slot, first, second, rotated);
        slots_[slot].rotated = rotated;
    }
    slots_[slot].end = end;
    slots_[slot].used = ++clock_;
    return slot;
}

void MessageTree::update_message(int end) {
    if (current_[end] != 0) return;
    to_update_.assign(1, end);
    for (std::size_t k = 0; k < to_update_.size(); ++k) {
        const int at = to_update_[k];
        if (topology_.is_tip(at)) continue;
        for (const int entry : {topology_.next(at), topology_.previous(at)})
            if (current_[topology_.across[entry]] == 0) to_update_.push_back(topology_.across[entry]);
    }
    // In this order each side finds its messages up to date, so none of these calls comes back to the list.
    for (auto at = to_update_.rbegin(); at != to_update_.rend(); ++at) {
        carry(side(*at, true), *at);
        current_[*at] = 1;
    }
}

std::array<int, 2> MessageTree::graft_sides(int end, int target) {
    const int other = topology_.across[target];
    for (const int from : {topology_.across[end], other, target}) update_message(from);
    return {side(target, false), side(other, false)};
}

void MessageTree::open_branch(int end) {
    // Bringing one side up to date can push the other out, so the first is asked for twice.
    side(end, true);
    const int far = side(topology_.across[end], true);
    open_between(side(end, true), far);
}

void MessageTree::join(int a, int b, double length) {
    topology_.join(a, b, std::clamp(length, shortest_, longest_));
    outdate_beyond(a);
    outdate_beyond(b);
}

int MessageTree::prune(int end) {
    const int first = topology_.next(end), second = topology_.previous(end);
    const int a = std::exchange(topology_.across[first], kNone);
    const int b = std::exchange(topology_.across[second], kNone);
    join(a, b, topology_.length[first] + topology_.length[second]);
    return a;
}

void MessageTree::graft(int end, int target) {
    const int other = topology_.across[target];
    const double half = topology_.length[target] / 2;
    join(topology_.next(end), target, half);
    join(topology_.previous(end), other, half);
}

void MessageTree::interchange(int end, bool second) {
    const int here = topology_.next(end);
    const int far = topology_.across[end];
    const int there = second ? topology_.previous(far) : topology_.next(far);
    const int moved = topology_.across[here];
    const double length = topology_.length[here];
    join(here, topology_.across[there], topology_.length[there]);
    join(there, moved, length);
}

double MessageTree::log_likelihood(int end) {
    open_branch(end);
    slopes_at(topology_.length[end]);
    return sum_logs();
}

double MessageTree::optimise(int end) {
    open_branch(end);
    const double start = topology_.length[end];
    double t = start, low = 0, high = INFINITY;
    Derivatives at = slopes_at(t);
    const double before = sum_logs();
    for (int step = 0; step < kMostNewtonSteps; ++step) {
        (at.first > 0 ? low : high) = t;
        double next = std::clamp(newton_step(t, at), kMinLength, kMaxLength);
        if (std::abs(at.first * (next - t)) < 2 * kBranchTolerance) break;
        if (next <= low || next >= high) next = (low + high) / 2;
        at = slopes_at(t = next);
    }
    const double after = t == start ? before : sum_logs();
    if (after <= before) return before;
    join(end, topology_.across[end], t);
    return after;
}

}  // namespace esr::inline likelihood
