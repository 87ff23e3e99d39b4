// Gibbs sampling of one branch at a time, on a random grid.
//
// The grid is even in y = asinh(sqrt t), in which a length's spread depends little on the length. Its spacing
// does not depend on the length, and the present length is equally likely to be any of its points. So from
// each of its points the same grid is equally likely, and drawing a point in proportion to the posterior
// density leaves the posterior unchanged. A point at -y stands for the same length as one at y.

#include <algorithm>
#include <cmath>

#include "engine/mcmc/moves.hpp"
#include "engine/mcmc/priors.hpp"
#include "engine/mcmc/tuning.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

using kernel::Grid;

/// The least standard deviation of y: a Poisson count of substitutions in the mean sequence's residues.
double least_spread(const SitePatterns& data) {
    double residues = 0;
    for (std::size_t p = 0; p < data.patterns.size(); ++p) {
        const Column& pattern = data.patterns[p];
        const auto gaps = static_cast<double>(std::ranges::count(pattern, kAnyState));
        residues += data.counts[p] * (1 - gaps / static_cast<double>(pattern.size()));
    }
    return 0.5 / std::sqrt(residues + 10);
}

/// The lengths that one set may give a branch, under each topology.
struct Choices {
    Grid lengths;
    std::vector<Grid> log_likelihoods;
    std::vector<Grid> log_weights;
};

Choices choices_for(Chain& chain, IncrementalLikelihood& tree, int end, double spread, bool interchanges) {
    const LengthPrior& prior = chain.posterior.length_prior;
    const Topology& topology = tree.topology();
    const double least = kGridSpacing * spread;
    const double range = draw_uniform(chain.random) < kWideGrids ? kWidestSpacing / least : 2;
    const double spacing = least * std::pow(range, draw_uniform(chain.random));
    const int here = draw_index(chain.random, kStates);
    const double length = topology.length[end], others = tree_length(topology) - length;

    Choices choices{};
    Grid log_priors;
    // e^y from point to point, since t = sinh^2 y and dt/dy = 2 sinh y cosh y.
    const double growth = std::exp(spacing);
    double grown = (std::sqrt(length) + std::sqrt(1 + length)) * std::exp(-here * spacing);
    for (int k = 0; k < kStates; ++k, grown *= growth) {
        const double sinh = (grown - 1 / grown) / 2, t = k == here ? length : sinh * sinh;
        choices.lengths[k] = std::min(t, kLongestSampled);
        log_priors[k] =
            is_allowed(prior, t) || k == here
                ? std::log(t * (1 + t)) / 2 + log_length_kernel(prior, topology.ends() / 2, others + t)
                : -INFINITY;
    }
    choices.log_weights = choices.log_likelihoods = tree.profiles(end, choices.lengths, interchanges);
    for (Grid& weights : choices.log_weights)
        for (int k = 0; k < kStates; ++k) weights[k] = chain.power * weights[k] + log_priors[k];
    return choices;
}

/// Turns three subtrees round their places. The three turns are a group, as a Gibbs step needs.
void rotate(IncrementalLikelihood& tree, const std::array<int, 3>& places, int turns) {
    const auto subtrees = vector_of(places, [&](int place) {
        return std::pair(tree.topology().across[place], tree.topology().length[place]);
    });
    for (int k = 0; k < 3; ++k)
        tree.join(places[k], subtrees[(k + turns) % 3].first, subtrees[(k + turns) % 3].second);
}

/// Draws the branch of `end`. With a `sibling`, which is another end of the same node, the subtree there may
/// change places with those beyond the branch.
void draw_branch(Chain& chain, std::span<const double> spreads, int end, int sibling) {
    const Topology& topology = chain.topology();
    const int far = topology.across[end];
    std::vector<Choices> sets;
    for (std::size_t s = 0; s < spreads.size(); ++s)
        sets.push_back(choices_for(chain, chain.trees[s], end, spreads[s], sibling != kNone));
    int way = 0;
    if (sibling != kNone) {
        std::array<double, 3> weights{};
        for (const Choices& set : sets)
            for (int k = 0; k < 3; ++k) weights[k] += log_sum(set.log_weights[k]);
        way = draw_log_weighted(chain.random, weights);
        chain.tallies.count(Move::interchange, way != 0);
    }
    chain.log_likelihood = 0;
    for (std::size_t s = 0; s < sets.size(); ++s) {
        const int point = draw_log_weighted(chain.random, sets[s].log_weights[way]);
        chain.log_likelihood += sets[s].log_likelihoods[way][point];
        IncrementalLikelihood& tree = chain.trees[s];
        // The ways are named for a sibling at the next end. For one at the other, they change names.
        if (way != 0)
            rotate(tree, {sibling, topology.next(far), topology.previous(far)},
                   sibling == topology.next(end) ? way : 3 - way);
        if (sets[s].lengths[point] != tree.topology().length[end])
            tree.join(end, far, sets[s].lengths[point]);
    }
}

/// Exchanges two branches of a random half of the nodes. The tree stays the same, and the walk round it
/// changes.
void shuffle_children(Chain& chain) {
    Position position = chain.position();
    for (int end = chain.topology().tips; end < chain.topology().ends(); end += 3) {
        if (draw_index(chain.random, 2) == 0) continue;
        for (Topology& tree : position.trees) {
            const int first = tree.across[end];
            const double length = tree.length[end];
            tree.join(end, tree.across[end + 1], tree.length[end + 1]);
            tree.join(end + 1, first, length);
        }
    }
    chain.restart(position);
}

}  // namespace

// The walk goes depth first from a random tip. An interchange at a first child's branch is made on the way
// down, when none of the three subtrees has been visited, and at a second child's on the way up, when all
// have. So it never changes which step of the walk its branch is, and each step is a valid move by itself.
void sweep_branches(Chain& chain, bool interchanges) {
    shuffle_children(chain);
    const Topology& topology = chain.topology();
    const std::vector<double> spreads = vector_of(chain.data, least_spread);
    std::vector<char> leads_up(topology.ends());
    int end = draw_index(chain.random, topology.tips);
    for (int step = 0; step < topology.ends(); ++step) {
        const int far = topology.across[end];
        const bool may_interchange = interchanges && topology.is_inner_branch(end);
        if (leads_up[end] == 0) {
            leads_up[far] = 1;
            if (!may_interchange) {
                draw_branch(chain, spreads, end, kNone);
            } else if (leads_up[topology.previous(end)] != 0) {
                draw_branch(chain, spreads, end, topology.next(end));
            }
        } else if (may_interchange && leads_up[topology.next(far)] != 0) {
            draw_branch(chain, spreads, far, topology.previous(far));
        }
        end = topology.is_tip(far) ? far : topology.next(far);
    }
}

}  // namespace esr::inline mcmc
