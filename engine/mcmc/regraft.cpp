// Subtree pruning and regrafting, guided by the rough likelihood of every place within reach: a Metropolised
// Gibbs step in the manner of Höhna and Drummond 2012.
//
// The pruned tree and the subtree's own branch keep their lengths, so the prior does not change, and the
// places are weighed by length. As in slice sampling, a level is drawn below the present branch's score, and
// the places within reach are the branches that connect to it above that level. They are the same from each
// of them.

#include <algorithm>
#include <cmath>

#include "engine/mcmc/moves.hpp"
#include "engine/mcmc/priors.hpp"
#include "engine/mcmc/tuning.hpp"
#include "engine/numeric/variates.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

using kernel::Grid;

/// The middles of equal stretches of a branch.
constexpr Grid kShares = [] {
    Grid shares{};
    for (int k = 0; k < kStates; ++k) shares[k] = (k + 0.5) / kStates;
    return shares;
}();

/// A branch of the pruned tree.
struct Place {
    int end = kNone;
    std::vector<Grid>
        rough;         ///< By set of lengths: the heated log-likelihood of each stretch, from `end` on.
    double score = 0;  ///< The logarithm of the sum over the stretches.
    /// With the branch's lengths, and the chance of the level.
    double log_weight = 0;
};

Place place_at(Chain& chain, int end, int target) {
    Place place{target};
    for (IncrementalLikelihood& tree : chain.trees) {
        Grid& rough = place.rough.emplace_back(tree.rough_grafts(end, target, kShares));
        for (double& value : rough) value *= chain.power;
        place.score += log_sum(rough);
        place.log_weight += std::log(tree.topology().length[target]);
    }
    place.log_weight += place.score * (1 - 1 / kMeanValley);
    return place;
}

/// The first is that of `home`. Where there are too many, it is the only one.
std::vector<Place> places_in_reach(Chain& chain, int end, int home) {
    const Topology& topology = chain.topology();
    std::vector<Place> places{place_at(chain, end, home)};
    const double level = places[0].score - kMeanValley * draw_exponential(chain.random);
    std::vector<int> stack;
    const auto go_beyond = [&](int at) {
        if (!topology.is_tip(at)) stack.insert(stack.end(), {topology.next(at), topology.previous(at)});
    };
    go_beyond(home);
    go_beyond(topology.across[home]);
    while (!stack.empty()) {
        Place place = place_at(chain, end, stack.back());
        stack.pop_back();
        if (!(place.score > level)) continue;
        go_beyond(topology.across[place.end]);
        places.push_back(std::move(place));
        if (std::ssize(places) > kMostPlaces) return {places[0]};
    }
    return places;
}

/// A point on a branch, as the lengths from it to the two ends in each set.
using Division = std::vector<std::array<double, 2>>;

void graft_at(Chain& chain, const std::array<int, 2>& ends, const Place& place, const Division& division) {
    const int other = chain.topology().across[place.end];
    for (std::size_t s = 0; s < division.size(); ++s) {
        chain.trees[s].join(ends[0], place.end, division[s][0]);
        chain.trees[s].join(ends[1], other, division[s][1]);
    }
}

double rough_at(const Place& place, const Division& division) {
    double sum = 0;
    for (std::size_t s = 0; s < division.size(); ++s) {
        const double share = division[s][0] / (division[s][0] + division[s][1]);
        sum += place.rough[s][std::min(static_cast<int>(share * kStates), kStates - 1)];
    }
    return sum;
}

Division draw_division(Chain& chain, const Place& place) {
    Division division;
    for (std::size_t s = 0; s < chain.trees.size(); ++s) {
        const int stretch = draw_log_weighted(chain.random, place.rough[s]);
        const double share = (stretch + draw_uniform(chain.random)) / kStates;
        const double length = chain.trees[s].topology().length[place.end];
        division.push_back({share * length, (1 - share) * length});
    }
    return division;
}

/// Another place than the first, or `kNone` if the rough likelihoods already reject the move.
int propose_place(Chain& chain, const std::vector<Place>& places) {
    if (places.size() == 1) return kNone;
    std::vector<double> others = vector_of(std::span(places).subspan(1), &Place::log_weight);
    const int drawn = draw_log_weighted(chain.random, others);
    const double forth = log_sum(others);
    others[drawn] = places[0].log_weight;
    return chain.accepts(forth - log_sum(others)) ? drawn + 1 : kNone;
}

}  // namespace

bool regraft(Chain& chain, int end) {
    const Topology& topology = chain.topology();
    const std::array ends{topology.next(end), topology.previous(end)};
    const Division old = vector_of(chain.trees, [&](const IncrementalLikelihood& tree) {
        return std::array{tree.topology().length[ends[0]], tree.topology().length[ends[1]]};
    });
    const auto allowed = [&](double length) { return is_allowed(chain.posterior.length_prior, length); };
    if (!std::ranges::all_of(old, [&](const auto& two) { return allowed(two[0] + two[1]); }))
        return chain.tallies.count(Move::regraft, false);

    int home = kNone;
    for (IncrementalLikelihood& tree : chain.trees) home = tree.prune(end);
    const std::vector<Place> places = places_in_reach(chain, end, home);
    if (const int proposed = propose_place(chain, places); proposed != kNone) {
        const Place& place = places[proposed];
        const Division division = draw_division(chain, place);
        if (std::ranges::all_of(division,
                                [&](const auto& two) { return allowed(two[0]) && allowed(two[1]); })) {
            const auto whole = vector_of(chain.trees, [&](const IncrementalLikelihood& tree) {
                return tree.topology().length[place.end];
            });
            const int other = topology.across[place.end], side = draw_index(chain.random, 2);
            graft_at(chain, {ends[side], ends[1 - side]}, place, division);
            const double after = chain.log_likelihood_at(end);
            if (chain.accepts(chain.power * (after - chain.log_likelihood) - rough_at(place, division) +
                              rough_at(places[0], old))) {
                chain.log_likelihood = after;
                return chain.tallies.count(Move::regraft, true);
            }
            // The sum of the two lengths may differ from the old one in its last bit.
            for (std::size_t s = 0; s < whole.size(); ++s) {
                chain.trees[s].prune(end);
                chain.trees[s].join(place.end, other, whole[s]);
            }
        }
    }
    graft_at(chain, ends, places[0], old);
    return chain.tallies.count(Move::regraft, false);
}

// The end in hand is part of the chain's state, uniform over all ends. A step round the tree permutes the
// ends, so it stays uniform, provided that the number of steps is fixed.
void regraft_some(Chain& chain, int count) {
    const Topology& topology = chain.topology();
    int end = draw_index(chain.random, topology.ends());
    for (int step = 0; 3 * step < 4 * count; ++step) {
        if (!topology.is_tip(end)) regraft(chain, end);
        const int far = topology.across[end];
        end = topology.is_tip(far) ? far : topology.next(far);
    }
}

}  // namespace esr::inline mcmc
