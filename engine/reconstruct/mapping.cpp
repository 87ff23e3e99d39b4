#include "engine/reconstruct/mapping.hpp"

#include <algorithm>
#include <utility>

#include "engine/numeric/variates.hpp"

namespace esr::inline reconstruct {
namespace {

/// A series ends where a term is this small beside the one for a single step.
constexpr double kLastTerm = 1e-4;
/// A branch with more steps than this has long forgotten its start.
constexpr double kMostSteps = 50;

/// An index, with probability proportional to a[i] * b[i].
template <class First, class Second>
int draw_product(Random& random, const First& a, const Second& b) {
    StateVector weights;
    for (int i = 0; i < kStates; ++i) weights[i] = double{a[i]} * b[i];
    return draw_weighted(random, weights);
}

}  // namespace

Mapper::Mapper(const Tree& tree) : tree_(tree), series_(tree.size()), partials_(tree.size()) {}

void Mapper::set_process(const ColumnProcess& process) {
    for (int a = 0; a < kStates; ++a) {
        leaving_[a] = 0;
        for (int b = 0; b < kStates; ++b) leaving_[a] += process.exchangeabilities[a][b] * process.weights[b];
    }
    fastest_ = 1.01 * std::ranges::max(leaving_);
    const double scale = 1 / fastest_;
    for (int a = 0; a < kStates; ++a) {
        for (int b = 0; b < kStates; ++b)
            to_[b][a] = from_[a][b] =
                static_cast<float>(scale * process.exchangeabilities[a][b] * process.weights[b]);
        to_[a][a] = from_[a][a] = static_cast<float>(1 - scale * leaving_[a]);
    }
}

Mapper::Row Mapper::step(const Row& below) const {
    Row result{};
    for (int b = 0; b < kStates; ++b) {
#pragma GCC unroll 20
        for (int a = 0; a < kStates; ++a) result[a] += to_[b][a] * below[b];
    }
    return result;
}

/// Up to a factor. It extends the list of rows as far as the branch needs.
Mapper::Row Mapper::message(int node, std::size_t list, std::size_t first, double length) {
    std::vector<Row>& rows = lists_[list];
    const double mean = std::min(fastest_ * length, kMostSteps);
    Row sum{};
    int n = 0;
    for (double weight = 1, total = 0; n <= mean + 1 || weight > kLastTerm * std::max(mean, total - 1);
         weight *= mean / ++n) {
        if (first + n == rows.size()) rows.push_back(step(rows.back()));
        total += weight;
        const Row& row = rows[first + n];
        const auto factor = static_cast<float>(weight);
        for (int a = 0; a < kStates; ++a) sum[a] += factor * row[a];
    }
    series_[node] = {list, first, n};
    return sum;
}

void Mapper::pass_up(std::span<const StateSet> column, std::span<const double> lengths) {
    for (std::vector<Row>& rows : lists_) rows.clear();
    has_residue_.assign(tree_.size(), 0);
    for (int node = 0; node < tree_.size(); ++node) {
        std::size_t list = kStates;
        if (tree_.is_tip(node)) {
            const StateSet states = column[tree_.sequence[node]];
            if (states == kAnyState) continue;
            has_residue_[node] = 1;
            if (single_state(states) != kNone) list = single_state(states);
            for (int a = 0; a < kStates; ++a) partials_[node][a] = static_cast<float>(states >> a & 1U);
        }
        if (has_residue_[node] == 0 || node == tree_.root()) continue;
        const std::size_t first = list == kStates ? lists_[list].size() : 0;
        if (lists_[list].size() == first) lists_[list].push_back(partials_[node]);
        Row product = message(node, list, first, lengths[node]);
        const int parent = tree_.parent[node];
        if (std::exchange(has_residue_[parent], 1) != 0)
            for (int a = 0; a < kStates; ++a) product[a] *= partials_[parent][a];
        // The floor keeps clear of subnormal numbers, which are slow, and of a product that is 0 throughout.
        float sum = 0;
        for (const float value : product) sum += value;
        const float scale = 1 / sum;
        for (int a = 0; a < kStates; ++a) partials_[parent][a] = scale * product[a] + 1e-18F;
    }
}

void Mapper::draw_branch(int node, double length, Random& random) {
    const auto [list, first, terms] = series_[node];
    const Row* rows = &lists_[list][first];
    const double mean = std::min(fastest_ * length, kMostSteps);
    int state = mapping_.states[tree_.parent[node]];
    double total = 0, weight = 1;
    for (int n = 0; n < terms; weight *= mean / ++n) total += weight * rows[n][state];
    int steps = 0;
    weight = 1;
    for (double left = total * draw_uniform(random); steps + 1 < terms; weight *= mean / ++steps) {
        left -= weight * rows[steps][state];
        if (left < 0) break;
    }
    // The steps fall at uniform times, so the stretches between them are normalised exponentials.
    path_.assign(1, {state, 1});
    for (int left = steps; left > 0; --left) {
        const int next = draw_product(random, from_[state], rows[left - 1]);
        if (next != state) mapping_.substitutions.push_back({node, state, next});
        path_.emplace_back(state = next, 1);
    }
    const bool changes = !mapping_.substitutions.empty() && mapping_.substitutions.back().node == node;
    if (!changes) path_.resize(1);
    double whole = 0;
    for (auto& [held, stretch] : path_) whole += stretch = changes ? draw_exponential(random) : 1;
    for (const auto& [held, stretch] : path_) {
        mapping_.dwell[held] += length * stretch / whole;
        mapping_.pressure[node] += leaving_[held] * stretch / whole;
    }
    mapping_.states[node] = state;
}

const Mapping& Mapper::draw(std::span<const StateSet> column, const ColumnProcess& process,
                            std::span<const double> lengths, Random& random) {
    set_process(process);
    pass_up(column, lengths);
    mapping_.states.assign(tree_.size(), kNone);
    mapping_.pressure.assign(tree_.size(), 0);
    mapping_.substitutions.clear();
    mapping_.dwell = {};
    if (has_residue_.back() == 0) return mapping_;
    mapping_.states.back() = draw_product(random, process.weights, partials_.back());
    for (int node = tree_.root() - 1; node >= 0; --node)
        if (has_residue_[node] != 0) draw_branch(node, lengths[node], random);
    return mapping_;
}

}  // namespace esr::inline reconstruct
