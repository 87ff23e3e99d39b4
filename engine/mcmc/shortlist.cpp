#include "engine/mcmc/shortlist.hpp"

#include <algorithm>
#include <cmath>

#include "engine/mcmc/tuning.hpp"
#include "engine/numeric/variates.hpp"

namespace esr::inline mcmc {
namespace {

/// Whether its cost can differ between trees: it needs two pairs of sequences, in different states.
bool is_informative(const Column& column) {
    StateSet once = 0, twice = 0;
    for (const StateSet states : column) {
        if (states == kAnyState) continue;
        twice |= once & states;
        once |= states;
    }
    return std::popcount(twice) > 1;
}

double mean_rate(const Column& column, const Mixture& mixture) {
    double sum = 0, weights = 0;
    for (const ColumnComponents::Term& term : column.components.terms) {
        const Component& component = mixture.components[term.component];
        sum += component.weight * component.rate;
        weights += component.weight;
    }
    return sum / weights;
}

}  // namespace

Shortlists::Shortlists(const Chain& chain) : sets_(chain.topology().ends()), pruned_(sets_.size()) {
    for (const SitePatterns& data : chain.drawn) {
        double& summed = rates_.emplace_back();
        for (std::size_t p = 0; p < data.patterns.size(); ++p) {
            const Column& column = data.patterns[p];
            const double rate = mean_rate(column, data.mixture);
            const auto gaps = static_cast<double>(std::ranges::count(column, kAnyState));
            summed += data.counts[p] * rate * (1 - gaps / static_cast<double>(column.size()));
            if (!is_informative(column)) continue;
            for (std::size_t tip = 0; tip < column.size(); ++tip) sets_[tip].push_back(column[tip]);
            // About what a change costs in log-likelihood, on a branch of 0.2 and to one of ten states.
            weights_.push_back(
                static_cast<int>(data.counts[p] * std::ceil(std::log1p(50 / std::max(rate, 0.01)))));
        }
    }
    update(chain.topology());
}

void Shortlists::update(const Topology& topology) { fill_sets(topology, branches_in_order(topology), sets_); }

std::vector<Listed> Shortlists::draw(Chain& chain, int end, double rise) {
    const Topology& topology = chain.topology();
    const Sets& subtree = sets_[topology.across[end]];
    const int a = topology.across[topology.next(end)], b = topology.across[topology.previous(end)];
    // Parsimony errs by about the root of the changes on the subtree's own branch, which no move alters.
    double changes = 1;
    for (std::size_t s = 0; s < rates_.size(); ++s)
        changes += rates_[s] * chain.trees[s].topology().length[end];
    const double unit = std::sqrt(changes) / chain.power;
    const double mean_rise = unit * rise;
    const int own_cost = added_changes(sets_[a], sets_[b], subtree, weights_);
    const double level = own_cost + mean_rise * draw_exponential(chain.random);

    std::vector<Listed> list{{a, own_cost / mean_rise}};
    std::vector<std::pair<int, const Sets*>> entries{{a, &sets_[b]}, {b, &sets_[a]}};
    while (!entries.empty()) {
        const auto [entry, behind] = entries.back();
        entries.pop_back();
        if (topology.is_tip(entry)) continue;
        const std::array exits{topology.next(entry), topology.previous(entry)};
        for (int k = 0; k < 2; ++k) {
            const int exit = exits[k], far = topology.across[exit];
            join_sets(*behind, sets_[topology.across[exits[1 - k]]], pruned_[exit]);
            const int cost = added_changes(pruned_[exit], sets_[far], subtree, weights_);
            if (cost <= level) list.push_back({exit, cost / mean_rise});
            if (cost <= level + kHighestPass * unit) entries.emplace_back(far, &pruned_[exit]);
        }
    }
    if (std::ssize(list) > kMostPlaces) list.resize(1);
    return list;
}

}  // namespace esr::inline mcmc
