// Subtree pruning and regrafting, guided by the rough likelihood of every place on a shortlist: a
// Metropolised Gibbs step in the manner of Höhna and Drummond 2012.
//
// The pruned tree and the subtree's own branch keep their lengths. So the prior does not change, and the
// chance of a branch is its length times its mean likelihood.

#include <algorithm>
#include <cmath>

#include "engine/mcmc/moves.hpp"
#include "engine/mcmc/priors.hpp"
#include "engine/mcmc/shortlist.hpp"
#include "engine/mcmc/tuning.hpp"
#include "engine/mcmc/whole_tree.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

using kernel::Grid;

/// A branch of the pruned tree.
struct Place {
    int end = kNone;
    /// The chance of the branch by the rough likelihood, and given the shortlist.
    double log_weight = 0;
    /// By set of lengths: the heated log-likelihood of each stretch, from `end` on.
    std::vector<Grid> rough;
};

Place place_at(Chain& chain, int end, const Listed& candidate) {
    Place place{candidate.end, candidate.log_chance};
    for (IncrementalLikelihood& tree : chain.trees) {
        Grid& rough = place.rough.emplace_back(tree.rough_grafts(end, place.end));
        for (double& value : rough) value *= chain.power;
        place.log_weight += log_sum(rough) + std::log(tree.topology().length[place.end]);
    }
    return place;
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
    std::vector<double> others = vector_of(std::span(places).subspan(1), &Place::log_weight);
    const int drawn = draw_log_weighted(chain.random, others);
    const double forth = log_sum(others);
    others[drawn] = places[0].log_weight;
    return chain.accepts(forth - log_sum(others)) ? drawn + 1 : kNone;
}

/// Of the sets of lengths.
double longest_at(const Chain& chain, int end) {
    double longest = 0;
    for (const IncrementalLikelihood& tree : chain.trees)
        longest = std::max(longest, tree.topology().length[end]);
    return longest;
}

/// Offers another place to the subtree across from an inner end.
bool regraft(Chain& chain, int end, const std::vector<Listed>& shortlist) {
    const Topology& topology = chain.topology();
    const std::array ends{topology.next(end), topology.previous(end)};
    const Division old = vector_of(chain.trees, [&](const IncrementalLikelihood& tree) {
        return std::array{tree.topology().length[ends[0]], tree.topology().length[ends[1]]};
    });
    const auto allowed = [&](double length) { return is_allowed(chain.posterior.length_prior, length); };
    if (!std::ranges::all_of(old, [&](const auto& two) { return allowed(two[0] + two[1]); })) return false;

    for (IncrementalLikelihood& tree : chain.trees) tree.prune(end);
    const auto places =
        vector_of(shortlist, [&](const Listed& other) { return place_at(chain, end, other); });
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
                return true;
            }
            // The sum of the two lengths may differ from the old one in its last bit.
            for (std::size_t s = 0; s < whole.size(); ++s) {
                chain.trees[s].prune(end);
                chain.trees[s].join(place.end, other, whole[s]);
            }
        }
    }
    graft_at(chain, ends, places[0], old);
    return false;
}

// The end in hand is part of the chain's state, uniform over all ends. A step round the tree permutes the
// ends, so it stays uniform, provided that the number of steps is fixed.
void regraft_in_turn(Chain& chain, int count, bool long_branches) {
    const Topology& topology = chain.topology();
    Shortlists shortlists(chain);
    int end = draw_index(chain.random, topology.ends());
    for (int step = 0; 3 * step < 4 * count; ++step) {
        if (!topology.is_tip(end) && (!long_branches || longest_at(chain, end) >= kLongBranch)) {
            const double rise = long_branches                             ? 2 * kLongRise
                                : draw_uniform(chain.random) < kLongLists ? kLongRise
                                                                          : kShortRise;
            const std::vector<Listed> shortlist = shortlists.draw(chain, end, rise);
            if (chain.tallies.count(Move::regraft, shortlist.size() > 1 && regraft(chain, end, shortlist)))
                shortlists.update(topology);
        }
        const int far = topology.across[end];
        end = topology.is_tip(far) ? far : topology.next(far);
    }
}

}  // namespace

void regraft_some(Chain& chain, int count) { regraft_in_turn(chain, count, false); }

void regraft_long_branches(Chain& chain) {
    for (SitePatterns& set : chain.drawn) set = with_classes(std::move(set), chain.partition);
    chain.restart(chain.position());
    chain.log_likelihood = chain.log_likelihood_at(0);
    regraft_in_turn(chain, 3 * (chain.topology().tips - 2), true);
    draw_components(chain);
}

}  // namespace esr::inline mcmc
