#include "engine/mcmc/chain.hpp"

#include <algorithm>
#include <cmath>

#include "engine/fit/fit.hpp"
#include "engine/mcmc/priors.hpp"
#include "engine/mcmc/whole_tree.hpp"
#include "engine/numeric/variates.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {

std::vector<SitePatterns> patterns_by_lengths(const Posterior& posterior) {
    SitePatterns all = exact_patterns(posterior.alignment, posterior.partition);
    const bool unlinked = posterior.partition.is_unlinked();
    std::vector<SitePatterns> sets(unlinked ? posterior.partition.blocks.size() : 1, {all.mixture});
    for (const bool gaps : {false, true}) {
        for (std::size_t p = 0; p < all.patterns.size(); ++p) {
            const Column& pattern = all.patterns[p];
            SitePatterns& own = sets[unlinked ? pattern.components.block : 0];
            if (gaps ? !own.patterns.empty() : std::ranges::count(pattern, kAnyState) == std::ssize(pattern))
                continue;
            own.patterns.push_back(pattern);
            own.counts.push_back(gaps ? 1 : all.counts[p]);
        }
    }
    return sets;
}

Chain::Chain(const Posterior& target, std::vector<SitePatterns> patterns, const Position& start,
             double heated, const Random& stream)
    : posterior(target),
      parameters(target),
      power(heated),
      random(stream),
      partition(target.partition),
      data(std::move(patterns)),
      drawn(vector_of(data, [](const SitePatterns& set) { return SitePatterns{set.mixture}; })) {
    // The moves keep to the prior's bounds themselves. While a subtree is out, a branch may exceed them.
    for (std::size_t s = 0; s < data.size(); ++s) trees.emplace_back(drawn[s], start.trees[s], 0, INFINITY);
    restart(start);
    const Evaluation whole = WholeTree(*this, false).at(values);
    require_possible(partition, whole.log_likelihood);
    draw_components(*this, whole);
}

Position Chain::position() const { return {vector_of(trees, &IncrementalLikelihood::topology), values}; }

void Chain::restart(const Position& to) {
    if (to.values != values) {
        values = to.values;
        const Partition before = std::exchange(partition, parameters.partition(values));
        const Mixture mixture = expand_again(partition, before, data.front().mixture);
        for (std::size_t s = 0; s < data.size(); ++s) data[s].mixture = drawn[s].mixture = mixture;
    }
    for (std::size_t s = 0; s < trees.size(); ++s) trees[s].restart(to.trees[s]);
}

double Chain::log_likelihood_at(int end) {
    double sum = 0;
    for (IncrementalLikelihood& tree : trees) sum += tree.log_likelihood(end);
    return sum;
}

bool Chain::accepts(double log_ratio) { return -draw_exponential(random) < log_ratio; }

Sample to_sample(const Posterior& posterior, const Position& position, double log_likelihood) {
    const Parameters parameters(posterior);
    const int tips = posterior.alignment.sequences();
    Sample sample{log_likelihood,
                  parameters.log_prior(position.values),
                  to_tree(position.trees.front()),
                  {},
                  parameters.reported(position.values)};
    if (posterior.tree.size() == 0) sample.log_prior -= log_topologies(tips);
    for (const Topology& tree : position.trees) {
        sample.log_prior += log_length_prior(posterior.length_prior, 2 * tips - 3, tree_length(tree));
        if (posterior.partition.is_unlinked()) sample.part_lengths.push_back(to_tree(tree).length);
    }
    if (sample.part_lengths.empty()) return sample;
    std::fill(sample.tree.length.begin(), sample.tree.length.end() - 1, 0);
    const int columns = posterior.alignment.columns();
    for (int b = 0; b < std::ssize(sample.part_lengths); ++b) {
        const auto own = static_cast<double>(block_columns(posterior.partition, b, columns).size());
        for (int node = 0; node < sample.tree.root(); ++node)
            sample.tree.length[node] += own / columns * sample.part_lengths[b][node];
    }
    return sample;
}

Position to_position(const Sample& sample) {
    // A sample's tree is in the order that `to_tree` gives, whatever the ends. Its lengths are set apart,
    // since `to_topology` keeps them within a fit's bounds.
    Topology topology = to_topology(sample.tree);
    std::vector<int> ends;
    to_tree(topology, &ends);
    Position position{{}, sample.values};
    for (const std::vector<double>& lengths : sample.part_lengths.empty()
                                                  ? std::vector<std::vector<double>>{sample.tree.length}
                                                  : sample.part_lengths) {
        for (int node = 0; node < sample.tree.root(); ++node)
            topology.join(ends[node], topology.across[ends[node]], lengths[node]);
        position.trees.push_back(topology);
    }
    return position;
}

}  // namespace esr::inline mcmc
