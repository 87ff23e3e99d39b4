#include "engine/likelihood/incremental.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>

#include "models/vectors.hpp"

namespace esr::inline likelihood {
namespace {

/// Newton's method stops when it expects to gain less.
constexpr double kBranchTolerance = 1e-4;
constexpr int kMostNewtonSteps = 30;
using kernel::kLeastLikelihood;

/// The derivatives of a likelihood's logarithm, without the value.
kernel::Slopes of_logarithm(const kernel::Slopes& likelihood) {
    if (likelihood.value < kLeastLikelihood) return {};
    const double inverse = 1 / likelihood.value, slope = likelihood.first * inverse;
    return {0, slope, likelihood.second * inverse - slope * slope};
}

/// The next length to try. Near zero a needed branch gives a ln t - b t, on which Newton's step only doubles
/// t.
double newton_step(double t, const kernel::Slopes& at) {
    if (at.second >= 0) return at.first > 0 ? 2 * t + 0.01 : t / 4;
    const double plain = t - at.first / at.second;
    const double a = -at.second * t * t;
    const double b = a / t - at.first;
    return at.first > 0 && b > 0 ? std::max(plain, std::min(a / b, 3 * t + 0.01)) : plain;
}

}  // namespace

IncrementalLikelihood::IncrementalLikelihood(const SitePatterns& data, const Topology& topology,
                                             double shortest, double longest)
    : data_(data),
      shortest_(shortest),
      longest_(longest),
      tip_states_(topology.tips),
      messages_(topology.ends()) {
    restart(topology);
}

void IncrementalLikelihood::restart(const Topology& topology) {
    topology_ = topology;
    current_.assign(topology.ends(), 0);
    runs_.clear();
    weight_.clear();
    pattern_.clear();
    for (const Component& component : data_.mixture.components) {
        kernel::Run run{data_.mixture.systems[component.system].get(), component.rate,
                        static_cast<int>(pattern_.size()), 0};
        for (int pattern = 0; pattern < std::ssize(data_.patterns); ++pattern) {
            const double factor = data_.patterns[pattern].components.factor(component);
            if (factor == 0) continue;
            pattern_.push_back(pattern);
            weight_.push_back(component.weight * factor);
            ++run.count;
        }
        if (run.count > 0) runs_.push_back(run);
    }
    const std::size_t rows = pattern_.size();
    const auto make_room = [rows](kernel::Partial& partial) {
        partial.rows.resize(rows);
        partial.scales.resize(rows);
    };
    std::ranges::for_each(messages_, make_room);
    for (Side& kept : sides_) {
        kept.end = kNone;
        make_room(kept.partial);
        kept.coordinates.resize(rows);
    }
    for (int tip = 0; tip < topology.tips; ++tip) reveal(tip);
    terms_.resize(rows);
    at_zero_.resize(rows);
    factors_.resize(rows);
    scales_.resize(rows);
    row_slopes_.resize(rows);
    least_scales_.resize(data_.patterns.size());
    pattern_slopes_.resize(data_.patterns.size());
}

void IncrementalLikelihood::forget_side(int end) {
    for (Side& kept : sides_)
        if (kept.end == end) kept.end = kNone;
}

void IncrementalLikelihood::outdate_beyond(int end) {
    current_[end] = 0;
    for (std::vector<int> stack{end}; !stack.empty();) {
        const int entry = topology_.across[stack.back()];
        stack.pop_back();
        if (entry == kNone || topology_.is_tip(entry)) continue;
        for (const int exit : {topology_.next(entry), topology_.previous(entry)}) {
            forget_side(exit);
            if (std::exchange(current_[exit], 0) != 0) stack.push_back(exit);
        }
    }
}

void IncrementalLikelihood::join(int a, int b, double length) {
    topology_.join(a, b, std::clamp(length, shortest_, longest_));
    outdate_beyond(a);
    outdate_beyond(b);
}

void IncrementalLikelihood::assign(const Topology& topology) {
    const Topology old = std::exchange(topology_, topology);
    for (int end = 0; end < topology.ends(); ++end) {
        if (old.across[end] != topology.across[end] || old.length[end] != topology.length[end])
            outdate_beyond(end);
    }
}

int IncrementalLikelihood::prune(int end) {
    const int first = topology_.next(end), second = topology_.previous(end);
    const int a = std::exchange(topology_.across[first], kNone);
    const int b = std::exchange(topology_.across[second], kNone);
    join(a, b, topology_.length[first] + topology_.length[second]);
    return a;
}

void IncrementalLikelihood::graft(int end, int target) {
    const int other = topology_.across[target];
    const double half = topology_.length[target] / 2;
    join(topology_.next(end), target, half);
    join(topology_.previous(end), other, half);
}

void IncrementalLikelihood::interchange(int end, bool second) {
    const int here = topology_.next(end);
    const int far = topology_.across[end];
    const int there = second ? topology_.previous(far) : topology_.next(far);
    const int moved = topology_.across[here];
    const double length = topology_.length[here];
    join(here, topology_.across[there], topology_.length[there]);
    join(there, moved, length);
}

IncrementalLikelihood::Side& IncrementalLikelihood::vacant_side() {
    // An outdated one is likelier to be in the processor's cache than the oldest.
    auto* outdated = std::ranges::find(sides_, kNone, &Side::end);
    return outdated != sides_.end() ? *outdated : *std::ranges::min_element(sides_, {}, &Side::used);
}

/// The side that two current messages would make. It belongs to no end, and the caller must give it up.
IncrementalLikelihood::Side& IncrementalLikelihood::joined_side(int first, int second) {
    Side& joined = vacant_side();
    joined.end = topology_.ends();
    joined.used = ++clock_;
    steps_.meet(messages_[first], messages_[second], joined.partial);
    steps_.to_eigenbasis(runs_, joined.partial.rows.data(), joined.coordinates.data());
    return joined;
}

IncrementalLikelihood::Side& IncrementalLikelihood::side(int end) {
    auto* kept = std::ranges::find(sides_, end, &Side::end);
    if (kept == sides_.end()) {
        const bool tip = topology_.is_tip(end);
        const kernel::Partial* a = tip ? nullptr : &message(topology_.across[topology_.next(end)]);
        const kernel::Partial* b = tip ? nullptr : &message(topology_.across[topology_.previous(end)]);
        kept = &vacant_side();
        kept->end = end;
        kept->rotated = tip;
        if (tip) {
            std::ranges::fill(kept->partial.scales, 0);
            steps_.set_tip(runs_, tip_states_[end].data(), kept->partial.rows.data(),
                           kept->coordinates.data());
        } else {
            steps_.meet(*a, *b, kept->partial);
        }
    }
    kept->used = ++clock_;
    return *kept;
}

IncrementalLikelihood::Side& IncrementalLikelihood::rotated_side(int end) {
    Side& result = side(end);
    if (!std::exchange(result.rotated, true))
        steps_.to_eigenbasis(runs_, result.partial.rows.data(), result.coordinates.data());
    return result;
}

const kernel::Partial& IncrementalLikelihood::message(int end) {
    if (current_[end] != 0) return messages_[end];
    std::vector<int> outdated{end};
    for (std::size_t k = 0; k < outdated.size(); ++k) {
        const int at = outdated[k];
        if (topology_.is_tip(at)) continue;
        for (const int entry : {topology_.next(at), topology_.previous(at)})
            if (current_[topology_.across[entry]] == 0) outdated.push_back(topology_.across[entry]);
    }
    for (auto at = outdated.rbegin(); at != outdated.rend(); ++at) {
        const Side& from = rotated_side(*at);
        steps_.carry(runs_, from.partial.rows.data(), from.coordinates.data(), topology_.length[*at],
                     messages_[*at].rows.data());
        messages_[*at].scales = from.partial.scales;
        current_[*at] = 1;
    }
    return messages_[end];
}

void IncrementalLikelihood::set_factors(const std::vector<int>& a, const std::vector<int>& b,
                                        const std::vector<int>* c) {
    std::ranges::transform(a, b, scales_.begin(), std::plus{});
    if (c != nullptr) std::ranges::transform(scales_, *c, scales_.begin(), std::plus{});
    // With one row for each pattern, no two scales need to be matched.
    if (pattern_.size() == least_scales_.size()) {
        for (std::size_t r = 0; r < pattern_.size(); ++r) least_scales_[pattern_[r]] = scales_[r];
        factors_ = weight_;
        return;
    }
    std::ranges::fill(least_scales_, std::numeric_limits<int>::max());
    for (std::size_t r = 0; r < pattern_.size(); ++r)
        least_scales_[pattern_[r]] = std::min(least_scales_[pattern_[r]], scales_[r]);
    static_assert(kernel::kScaleBits == 128);
    constexpr std::array kPowers{1.0, 0x1p-128, 0x1p-256, 0x1p-384, 0x1p-512, 0.0};
    for (std::size_t r = 0; r < pattern_.size(); ++r)
        factors_[r] = weight_[r] * kPowers[std::min(scales_[r] - least_scales_[pattern_[r]], 5)];
}

void IncrementalLikelihood::sum_rows() {
    std::ranges::fill(pattern_slopes_, kernel::Slopes{});
    for (std::size_t r = 0; r < pattern_.size(); ++r) {
        kernel::Slopes& sum = pattern_slopes_[pattern_[r]];
        sum.value += factors_[r] * row_slopes_[r].value;
        sum.first += factors_[r] * row_slopes_[r].first;
        sum.second += factors_[r] * row_slopes_[r].second;
    }
}

double IncrementalLikelihood::pattern_log(std::size_t pattern) const {
    return std::log(std::max(pattern_slopes_[pattern].value, kLeastLikelihood)) -
           kernel::kScaleBits * std::numbers::ln2 * least_scales_[pattern];
}

double IncrementalLikelihood::sum_logs() const {
    double sum = 0;
    for (std::size_t p = 0; p < pattern_slopes_.size(); ++p) sum += data_.counts[p] * pattern_log(p);
    return sum;
}

void IncrementalLikelihood::open_branch(int end) {
    // Bringing one side up to date can push the other out, so the first is asked for twice.
    side(end);
    const Side& b = rotated_side(topology_.across[end]);
    open_between(rotated_side(end), b);
}

void IncrementalLikelihood::open_between(const Side& a, const Side& b) {
    steps_.branch_terms(runs_, a.partial.rows.data(), a.coordinates.data(), b.partial.rows.data(),
                        b.coordinates.data(), at_zero_.data(), terms_.data());
    set_factors(a.partial.scales, b.partial.scales);
}

kernel::Slopes IncrementalLikelihood::slopes_at(double length) {
    steps_.branch_slopes(runs_, at_zero_.data(), terms_.data(), length, row_slopes_.data());
    sum_rows();
    kernel::Slopes total{};
    for (std::size_t p = 0; p < pattern_slopes_.size(); ++p) {
        const kernel::Slopes column = of_logarithm(pattern_slopes_[p]);
        total.first += data_.counts[p] * column.first;
        total.second += data_.counts[p] * column.second;
    }
    return total;
}

double IncrementalLikelihood::log_likelihood(int end) {
    open_branch(end);
    slopes_at(topology_.length[end]);
    return sum_logs();
}

std::vector<double> IncrementalLikelihood::pattern_log_likelihoods(int end) {
    open_branch(end);
    slopes_at(topology_.length[end]);
    return vector_of(counting(pattern_slopes_.size()), [&](int pattern) { return pattern_log(pattern); });
}

kernel::Grid IncrementalLikelihood::sum_grid_logs() const {
    kernel::Grid logs = steps_.sum_logs(data_.counts, pattern_grids_.data());
    const double scales =
        std::transform_reduce(data_.counts.begin(), data_.counts.end(), least_scales_.begin(), 0.0);
    for (double& value : logs) value -= kernel::kScaleBits * std::numbers::ln2 * scales;
    return logs;
}

kernel::Grid IncrementalLikelihood::open_profile() {
    pattern_grids_.assign(data_.patterns.size(), {});
    steps_.add_grids(runs_, grid_decay_.data(), at_zero_.data(), terms_.data(), factors_.data(),
                     pattern_.data(), pattern_grids_.data());
    return sum_grid_logs();
}

std::vector<kernel::Grid> IncrementalLikelihood::profiles(int end, const kernel::Grid& lengths,
                                                          bool interchanges) {
    grid_decay_.resize(runs_.size());
    steps_.grid_decay(runs_, lengths, grid_decay_.data());
    open_branch(end);
    std::vector<kernel::Grid> result{open_profile()};
    if (!interchanges) return result;
    const int far = topology_.across[end];
    const int moved = topology_.across[topology_.next(end)], held = topology_.across[topology_.previous(end)];
    const std::array others{topology_.across[topology_.next(far)], topology_.across[topology_.previous(far)]};
    for (const int from : {moved, held, others[0], others[1]}) message(from);
    for (int way = 0; way < 2; ++way) {
        Side& here = joined_side(held, others[way]);
        Side& there = joined_side(moved, others[1 - way]);
        open_between(here, there);
        here.end = there.end = kNone;
        result.push_back(open_profile());
    }
    return result;
}

double IncrementalLikelihood::optimise(int end) {
    open_branch(end);
    const double start = topology_.length[end];
    double t = start, low = 0, high = INFINITY;
    kernel::Slopes at = slopes_at(t);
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

std::array<const kernel::Row*, 5> IncrementalLikelihood::open_graft(int end, int target) {
    const int other = topology_.across[target];
    const kernel::Partial& subtree = message(topology_.across[end]);
    const kernel::Partial& from_b = message(other);
    const kernel::Partial& from_a = message(target);
    const Side& a = side(target);
    const Side& b = side(other);
    set_factors(from_a.scales, from_b.scales, &subtree.scales);
    return {subtree.rows.data(), a.partial.rows.data(), from_a.rows.data(), b.partial.rows.data(),
            from_b.rows.data()};
}

double IncrementalLikelihood::rough_graft(int end, int target) {
    const auto [subtree, a, from_a, b, from_b] = open_graft(end, target);
    steps_.rough_graft(runs_, subtree, a, from_a, b, from_b, row_slopes_.data());
    sum_rows();
    return sum_logs();
}

kernel::Grid IncrementalLikelihood::rough_grafts(int end, int target) {
    const auto [subtree, a, from_a, b, from_b] = open_graft(end, target);
    pattern_grids_.assign(data_.patterns.size(), {});
    steps_.add_rough_grafts(runs_, subtree, a, from_a, b, from_b, topology_.length[target], factors_.data(),
                            pattern_.data(), pattern_grids_.data());
    return sum_grid_logs();
}

void IncrementalLikelihood::hide(int tip, int column) {
    for (std::size_t r = 0; r < pattern_.size(); ++r)
        if (column == kNone || pattern_[r] == column) tip_states_[tip][r] = kAnyState;
    forget_side(tip);
    outdate_beyond(tip);
}

void IncrementalLikelihood::reveal(int tip) {
    tip_states_[tip].resize(pattern_.size());
    for (std::size_t r = 0; r < pattern_.size(); ++r) tip_states_[tip][r] = data_.patterns[pattern_[r]][tip];
    forget_side(tip);
    outdate_beyond(tip);
}

std::vector<kernel::Slopes> IncrementalLikelihood::column_slopes(int end) {
    open_branch(end);
    slopes_at(topology_.length[end]);
    return vector_of(pattern_slopes_, of_logarithm);
}

std::vector<double> IncrementalLikelihood::residue_scores() {
    const std::size_t columns = data_.patterns.size();
    log_likelihood(0);
    std::vector<double> whole(columns), scores(topology_.tips * columns);
    for (std::size_t j = 0; j < columns; ++j) whole[j] = pattern_log(j);
    for (int tip = 0; tip < topology_.tips; ++tip) {
        const int node = topology_.across[tip];
        const kernel::Partial& a = message(topology_.across[topology_.next(node)]);
        const kernel::Partial& b = message(topology_.across[topology_.previous(node)]);
        steps_.root_at(runs_, a.rows.data(), b.rows.data(), row_slopes_.data());
        set_factors(a.scales, b.scales);
        sum_rows();
        for (std::size_t j = 0; j < columns; ++j)
            if (data_.patterns[j][tip] != kAnyState) scores[tip * columns + j] = whole[j] - pattern_log(j);
    }
    return scores;
}

}  // namespace esr::inline likelihood
