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

using kernel::kLeastLikelihood;

/// The derivatives of a likelihood's logarithm, without the value.
kernel::Slopes of_logarithm(const kernel::Slopes& likelihood) {
    if (likelihood.value < kLeastLikelihood) return {};
    const double inverse = 1 / likelihood.value, slope = likelihood.first * inverse;
    return {0, slope, likelihood.second * inverse - slope * slope};
}

}  // namespace

IncrementalLikelihood::IncrementalLikelihood(const SitePatterns& data, const Topology& topology,
                                             double shortest, double longest)
    : MessageTree(shortest, longest), data_(data), tip_states_(topology.tips), messages_(topology.ends()) {
    restart(topology);
}

void IncrementalLikelihood::restart(const Topology& topology) {
    reset(topology);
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

bool IncrementalLikelihood::set_tip(int slot, int tip, bool /*rotated*/) {
    Side& kept = sides_[slot];
    std::ranges::fill(kept.partial.scales, 0);
    steps_.set_tip(runs_, tip_states_[tip].data(), kept.partial.rows.data(), kept.coordinates.data());
    return true;
}

void IncrementalLikelihood::meet(int slot, int first, int second, bool rotated) {
    steps_.meet(messages_[first], messages_[second], sides_[slot].partial);
    if (rotated) rotate(slot);
}

void IncrementalLikelihood::rotate(int slot) {
    steps_.to_eigenbasis(runs_, sides_[slot].partial.rows.data(), sides_[slot].coordinates.data());
}

void IncrementalLikelihood::carry(int slot, int end) {
    const Side& from = sides_[slot];
    steps_.carry(runs_, from.partial.rows.data(), from.coordinates.data(), topology().length[end],
                 messages_[end].rows.data());
    messages_[end].scales = from.partial.scales;
}

const kernel::Partial& IncrementalLikelihood::message(int end) {
    update_message(end);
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

void IncrementalLikelihood::open_between(int first_slot, int second_slot) {
    const Side& a = sides_[first_slot];
    const Side& b = sides_[second_slot];
    steps_.branch_terms(runs_, a.partial.rows.data(), a.coordinates.data(), b.partial.rows.data(),
                        b.coordinates.data(), at_zero_.data(), terms_.data());
    set_factors(a.partial.scales, b.partial.scales);
}

MessageTree::Derivatives IncrementalLikelihood::slopes_at(double length) {
    steps_.branch_slopes(runs_, at_zero_.data(), terms_.data(), length, row_slopes_.data());
    sum_rows();
    Derivatives total;
    for (std::size_t p = 0; p < pattern_slopes_.size(); ++p) {
        const kernel::Slopes column = of_logarithm(pattern_slopes_[p]);
        total.first += data_.counts[p] * column.first;
        total.second += data_.counts[p] * column.second;
    }
    return total;
}

std::vector<double> IncrementalLikelihood::pattern_log_likelihoods(int end) {
    open_branch(end);
    slopes_at(topology().length[end]);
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
    const int far = topology().across[end];
    const int moved = topology().across[topology().next(end)],
              held = topology().across[topology().previous(end)];
    const std::array others{topology().across[topology().next(far)],
                            topology().across[topology().previous(far)]};
    for (const int from : {moved, held, others[0], others[1]}) message(from);
    for (int way = 0; way < 2; ++way) {
        const int here = borrow_slot(), there = borrow_slot();
        meet(here, held, others[way], true);
        meet(there, moved, others[1 - way], true);
        open_between(here, there);
        release_slot(here);
        release_slot(there);
        result.push_back(open_profile());
    }
    return result;
}

std::array<const kernel::Row*, 5> IncrementalLikelihood::open_graft(int end, int target) {
    const auto [near, far] = graft_sides(end, target);
    const kernel::Partial& subtree = messages_[topology().across[end]];
    const kernel::Partial& from_a = messages_[target];
    const kernel::Partial& from_b = messages_[topology().across[target]];
    const Side& a = sides_[near];
    const Side& b = sides_[far];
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
    steps_.add_rough_grafts(runs_, subtree, a, from_a, b, from_b, topology().length[target], factors_.data(),
                            pattern_.data(), pattern_grids_.data());
    return sum_grid_logs();
}

void IncrementalLikelihood::hide(int tip, int column) {
    for (std::size_t r = 0; r < pattern_.size(); ++r)
        if (column == kNone || pattern_[r] == column) tip_states_[tip][r] = kAnyState;
    outdate_tip(tip);
}

void IncrementalLikelihood::reveal(int tip) {
    tip_states_[tip].resize(pattern_.size());
    for (std::size_t r = 0; r < pattern_.size(); ++r) tip_states_[tip][r] = data_.patterns[pattern_[r]][tip];
    outdate_tip(tip);
}

std::vector<kernel::Slopes> IncrementalLikelihood::column_slopes(int end) {
    open_branch(end);
    slopes_at(topology().length[end]);
    return vector_of(pattern_slopes_, of_logarithm);
}

std::vector<double> IncrementalLikelihood::residue_scores() {
    const std::size_t columns = data_.patterns.size();
    log_likelihood(0);
    std::vector<double> whole(columns), scores(topology().tips * columns);
    for (std::size_t j = 0; j < columns; ++j) whole[j] = pattern_log(j);
    for (int tip = 0; tip < topology().tips; ++tip) {
        const int node = topology().across[tip];
        const kernel::Partial& a = message(topology().across[topology().next(node)]);
        const kernel::Partial& b = message(topology().across[topology().previous(node)]);
        steps_.root_at(runs_, a.rows.data(), b.rows.data(), row_slopes_.data());
        set_factors(a.scales, b.scales);
        sum_rows();
        for (std::size_t j = 0; j < columns; ++j)
            if (data_.patterns[j][tip] != kAnyState) scores[tip * columns + j] = whole[j] - pattern_log(j);
    }
    return scores;
}

}  // namespace esr::inline likelihood
