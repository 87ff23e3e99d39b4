#include "engine/mcmc/whole_tree.hpp"

#include <algorithm>

#include "engine/likelihood/likelihood.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {

WholeTree::WholeTree(const Chain& chain) : chain_(chain) {
    for (std::size_t set = 0; set < chain.trees.size(); ++set) {
        const Tree tree = to_tree(chain.trees[set].topology());
        lengths_.push_back(tree.length);
        lengths_.back().back() = 0;
        const SitePatterns& data = chain.data[set];
        const std::size_t patterns = data.patterns.size();
        const std::size_t components = data.mixture.components.size() / chain.partition.blocks.size();
        const std::size_t count = 1 + patterns / std::clamp<std::size_t>(1024 / components, 2, 128);
        for (std::size_t k = 0; k < count; ++k) {
            const std::size_t first = k * patterns / count, width = (k + 1) * patterns / count - first;
            tiles_.push_back({set, std::span(data.counts).subspan(first, width),
                              shared_schedule(tree, std::span(data.patterns).subspan(first, width))});
        }
    }
}

double WholeTree::log_likelihood(std::span<const double> values, std::span<const double> scales,
                                 std::vector<double>* gradient) const {
    const Partition partition = chain_.parameters.partition(values);
    const Mixture mixture = expand_again(partition, chain_.partition, chain_.data.front().mixture);
    Gradient sums{{}, chain_.parameters.zero_gradient(mixture)};
    std::vector<double> by_scale(scales.size());
    Likelihood& likelihood = thread_likelihood();
    double total = 0;
    for (const Tile& tile : tiles_) {
        const auto lengths = vector_of(lengths_[tile.set], [&](double t) { return t * scales[tile.set]; });
        likelihood.evaluate(tile.schedule, mixture, lengths);
        total = std::inner_product(tile.counts.begin(), tile.counts.end(),
                                   likelihood.column_log_likelihoods().begin(), total);
        if (gradient == nullptr) continue;
        sums.lengths.assign(lengths.size(), 0);
        likelihood.differentiate(sums, {.columns = tile.counts});
        by_scale[tile.set] += std::inner_product(lengths.begin(), lengths.end(), sums.lengths.begin(), 0.0);
    }
    if (gradient != nullptr) {
        *gradient = chain_.parameters.gradient(partition, mixture, sums.mixture);
        gradient->insert(gradient->end(), by_scale.begin(), by_scale.end());
    }
    return total;
}

}  // namespace esr::inline mcmc
