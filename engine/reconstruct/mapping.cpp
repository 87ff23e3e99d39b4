#include "engine/reconstruct/mapping.hpp"

#include <algorithm>
#include <utility>

#include "engine/numeric/variates.hpp"

namespace esr::inline reconstruct {
namespace {

/// An index, with probability proportional to a[i] * b[i].
template <class First, class Second>
int draw_product(Random& random, const First& a, const Second& b) {
    StateVector weights;
    for (int i = 0; i < kStates; ++i) weights[i] = double{a[i]} * b[i];
    return draw_weighted(random, weights);
}

}  // namespace

Mapper::Mapper(const Tree& tree) : tree_(tree) {}

void Mapper::set_process(const ColumnProcess& process) {
    for (int a = 0; a < kStates; ++a) {
        leaving_[a] = 0;
        for (int b = 0; b < kStates; ++b) leaving_[a] += process.exchangeabilities[a][b] * process.weights[b];
    }
    pass_.fastest = 1.01 * std::ranges::max(leaving_);
    const double scale = 1 / pass_.fastest;
    for (int a = 0; a < kStates; ++a) {
        for (int b = 0; b < kStates; ++b)
            pass_.columns[b][a] = from_[a][b] =
                static_cast<float>(scale * process.exchangeabilities[a][b] * process.weights[b]);
        pass_.columns[a][a] = from_[a][a] = static_cast<float>(1 - scale * leaving_[a]);
    }
}

void Mapper::draw_branch(int node, double length, Random& random) {
    const Uniformised::Series& series = pass_.series[node];
    const Uniformised::Row* rows = &pass_.rows[series.first];
    int state = mapping_.states[tree_.parent[node]];
    int steps = 0;
    double left = pass_.messages[node][state] * draw_uniform(random) - rows[0][state];
    for (double weight = 1; left >= 0 && steps + 1 < series.terms; left -= weight * rows[steps][state])
        weight *= pass_.mean_steps(length) / ++steps;
    if (steps == 0) {
        mapping_.dwell[state] += length;
        mapping_.pressure[node] = leaving_[state];
        mapping_.states[node] = state;
        return;
    }
    // The steps fall at uniform times, so the stretches between them are normalised exponentials.
    path_.assign(1, {state, 1});
    for (int later = steps - 1; later >= 0; --later) {
        const int next = draw_product(random, from_[state], rows[later]);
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
    pass_up(tree_, column, lengths, pass_);
    mapping_.states.assign(tree_.size(), kNone);
    mapping_.pressure.assign(tree_.size(), 0);
    mapping_.substitutions.clear();
    mapping_.dwell = {};
    if (pass_.has_residue.back() == 0) return mapping_;
    mapping_.states.back() = draw_product(random, process.weights, pass_.partials.back());
    for (int node = tree_.root() - 1; node >= 0; --node)
        if (pass_.has_residue[node] != 0) draw_branch(node, lengths[node], random);
    return mapping_;
}

}  // namespace esr::inline reconstruct
