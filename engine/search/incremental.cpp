#include "engine/search/incremental.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <numeric>
#include <utility>

#include "engine/fit/branches.hpp"
#include "engine/likelihood/likelihood.hpp"

namespace esr {
namespace {

constexpr double kBytesPerRow = sizeof(kernel::Row) + 8;
/// Newton's method stops when it expects to gain less.
constexpr double kBranchTolerance = 1e-4;
constexpr int kMostNewtonSteps = 30;
/// Rounding can leave a column that is all but impossible at or under zero.
constexpr double kLeastLikelihood = 1e-300;

double bytes_per_component(const Alignment& alignment) {
    return kBytesPerRow * alignment.columns() * (4.0 * alignment.sequences() + 30);
}

/// How many components a column may keep. It depends on the alignment alone, as results must.
int most_components(const Alignment& alignment) {
    constexpr double kRoom = 1e9;
    return static_cast<int>(std::clamp(kRoom / bytes_per_component(alignment), 4.0, 1000.0));
}

/// Calls `visit(likelihood, first pattern)` for a few patterns at a time, which bounds the memory.
template <class Visit>
void evaluate_patterns(const SearchData& data, const Tree& tree, const Visit& visit) {
    const std::size_t width = std::max<std::size_t>(1, 256 / data.mixture.components.size());
    Likelihood likelihood;
    std::vector<double> lengths = tree.length;
    lengths.back() = 0;
    for (std::size_t first = 0; first < data.patterns.size(); first += width) {
        const auto some =
            std::span(data.patterns).subspan(first, std::min(width, data.patterns.size() - first));
        const Schedule schedule = shared_schedule(tree, some);
        likelihood.evaluate(schedule, data.mixture, lengths);
        visit(likelihood, first);
    }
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

SearchData exact_data(const Alignment& alignment, const Model& model) {
    std::map<Column, double> counts;
    for (int j = 0; j < alignment.columns(); ++j) ++counts[column_states(alignment, j)];
    SearchData data{expand(model)};
    for (const auto& [pattern, count] : counts) {
        data.patterns.push_back(pattern);
        data.counts.push_back(count);
    }
    std::vector<int> all(counts.size());
    std::iota(all.begin(), all.end(), 0);
    data.patterns_of.assign(data.mixture.components.size(), all);
    return data;
}

SearchData likely_data(const Alignment& alignment, const Model& model, const Tree& tree, double negligible) {
    SearchData data = exact_data(alignment, model);
    const int count = static_cast<int>(data.patterns_of.size());
    const int most = std::min(count, most_components(alignment));
    data.patterns_of.assign(count, {});
    std::vector<int> order(count);
    evaluate_patterns(data, tree, [&](const Likelihood& likelihood, std::size_t pattern) {
        const std::vector<double> posteriors = likelihood.posteriors();
        for (std::size_t first = 0; first < posteriors.size(); first += count, ++pattern) {
            const double* posterior = &posteriors[first];
            std::iota(order.begin(), order.end(), 0);
            std::ranges::stable_sort(order, std::greater{}, [&](int c) { return posterior[c]; });
            // Many small components can add up, so it is what is left out in all that must be negligible.
            double left = 1;
            for (int k = 0; k < most && left > negligible; left -= posterior[order[k++]])
                data.patterns_of[order[k]].push_back(static_cast<int>(pattern));
        }
    });
    return data;
}

double exact_log_likelihood(const SearchData& data, const Tree& tree) {
    double sum = 0;
    evaluate_patterns(data, tree, [&](const Likelihood& likelihood, std::size_t pattern) {
        for (const double value : likelihood.column_log_likelihoods()) sum += data.counts[pattern++] * value;
    });
    return sum;
}

double search_bytes(const Alignment& alignment, const Model& model) {
    return bytes_per_component(alignment) *
           std::min(static_cast<int>(components(model).size()), most_components(alignment));
}

IncrementalLikelihood::IncrementalLikelihood(const SearchData& data, const Topology& topology)
    : data_(data),
      topology_(topology),
      tip_states_(topology.tips),
      current_(topology.ends()),
      least_scales_(data.patterns.size()),
      pattern_slopes_(data.patterns.size()) {
    for (std::size_t c = 0; c < data.patterns_of.size(); ++c) {
        const Component& component = data.mixture.components[c];
        const std::vector<int>& patterns = data.patterns_of[c];
        if (patterns.empty()) continue;
        runs_.push_back({data.mixture.systems[component.system].get(), component.rate,
                         static_cast<int>(pattern_.size()), static_cast<int>(patterns.size())});
        pattern_.insert(pattern_.end(), patterns.begin(), patterns.end());
        weight_.resize(pattern_.size(), component.weight);
    }
    for (int tip = 0; tip < topology.tips; ++tip)
        for (const int pattern : pattern_) tip_states_[tip].push_back(data.patterns[pattern][tip]);
    const std::size_t rows = pattern_.size();
    terms_.resize(rows);
    at_zero_.resize(rows);
    factors_.resize(rows);
    scales_.resize(rows);
    row_slopes_.resize(rows);
    messages_.assign(topology.ends(), {terms_, scales_});
    sides_.fill({.partial = {terms_, scales_}, .coordinates = terms_});
}

void IncrementalLikelihood::outdate_beyond(int end) {
    current_[end] = 0;
    for (std::vector<int> stack{end}; !stack.empty();) {
        const int entry = topology_.across[stack.back()];
        stack.pop_back();
        if (entry == kNone || topology_.is_tip(entry)) continue;
        for (const int exit : {topology_.next(entry), topology_.previous(entry)}) {
            for (Side& kept : sides_)
                if (kept.end == exit) kept.end = kNone;
            if (std::exchange(current_[exit], 0) != 0) stack.push_back(exit);
        }
    }
}

void IncrementalLikelihood::join(int a, int b, double length) {
    topology_.join(a, b, std::clamp(length, kMinLength, kMaxLength));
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

void IncrementalLikelihood::set_tip(int tip, kernel::Partial& partial) const {
    std::ranges::fill(partial.scales, 0);
    std::ranges::fill(partial.rows, kernel::Row{});
    for (std::size_t r = 0; r < pattern_.size(); ++r) {
        StateVector& row = partial.rows[r].at;
        if (tip_states_[tip][r] == kAnyState) {
            row.fill(1);
        } else {
            for (StateSet left = tip_states_[tip][r]; left != 0; left &= left - 1)
                row[std::countr_zero(left)] = 1;
        }
    }
}

IncrementalLikelihood::Side& IncrementalLikelihood::side(int end) {
    auto* kept = std::ranges::find(sides_, end, &Side::end);
    if (kept == sides_.end()) {
        const bool tip = topology_.is_tip(end);
        const kernel::Partial* a = tip ? nullptr : &message(topology_.across[topology_.next(end)]);
        const kernel::Partial* b = tip ? nullptr : &message(topology_.across[topology_.previous(end)]);
        // An outdated one is likelier to be in the processor's cache than the oldest.
        kept = std::ranges::find(sides_, kNone, &Side::end);
        if (kept == sides_.end()) kept = std::ranges::min_element(sides_, {}, &Side::used);
        kept->end = end;
        kept->rotated = false;
        if (tip) {
            set_tip(end, kept->partial);
        } else {
            kernel::meet(*a, *b, kept->partial);
        }
    }
    kept->used = ++clock_;
    return *kept;
}

IncrementalLikelihood::Side& IncrementalLikelihood::rotated_side(int end) {
    Side& result = side(end);
    if (!std::exchange(result.rotated, true))
        kernel::to_eigenbasis(runs_, result.partial.rows.data(), result.coordinates.data());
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
        kernel::carry(runs_, from.partial.rows.data(), from.coordinates.data(), topology_.length[*at],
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

double IncrementalLikelihood::sum_logs() const {
    double sum = 0;
    for (std::size_t p = 0; p < pattern_slopes_.size(); ++p) {
        sum += data_.counts[p] * (std::log(std::max(pattern_slopes_[p].value, kLeastLikelihood)) -
                                  kernel::kScaleBits * std::numbers::ln2 * least_scales_[p]);
    }
    return sum;
}

void IncrementalLikelihood::open_branch(int end) {
    // Bringing one side up to date can push the other out, so the first is asked for twice.
    side(end);
    const Side& b = rotated_side(topology_.across[end]);
    const Side& a = rotated_side(end);
    kernel::branch_terms(runs_, a.partial.rows.data(), a.coordinates.data(), b.partial.rows.data(),
                         b.coordinates.data(), at_zero_.data(), terms_.data());
    set_factors(a.partial.scales, b.partial.scales);
}

kernel::Slopes IncrementalLikelihood::slopes_at(double length) {
    kernel::branch_slopes(runs_, at_zero_.data(), terms_.data(), length, row_slopes_.data());
    sum_rows();
    kernel::Slopes total{};
    for (std::size_t p = 0; p < pattern_slopes_.size(); ++p) {
        const kernel::Slopes& column = pattern_slopes_[p];
        if (column.value < kLeastLikelihood) continue;
        const double inverse = 1 / column.value, slope = column.first * inverse;
        total.first += data_.counts[p] * slope;
        total.second += data_.counts[p] * (column.second * inverse - slope * slope);
    }
    return total;
}

double IncrementalLikelihood::log_likelihood(int end) {
    open_branch(end);
    slopes_at(topology_.length[end]);
    return sum_logs();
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

double IncrementalLikelihood::rough_graft(int end, int target) {
    const int other = topology_.across[target];
    const kernel::Partial& subtree = message(topology_.across[end]);
    const kernel::Partial& from_b = message(other);
    const kernel::Partial& from_a = message(target);
    const Side& a = side(target);
    const Side& b = side(other);
    kernel::rough_graft(runs_, subtree.rows.data(), a.partial.rows.data(), from_a.rows.data(),
                        b.partial.rows.data(), from_b.rows.data(), row_slopes_.data());
    set_factors(from_a.scales, from_b.scales, &subtree.scales);
    sum_rows();
    return sum_logs();
}

}  // namespace esr
