#include "engine/mcmc/whole_tree.hpp"

#include <algorithm>
#include <cmath>

#include "engine/likelihood/likelihood.hpp"
#include "engine/mcmc/tuning.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

bool has_many_classes(const Model& model) { return std::ssize(model.classes) >= kManyClasses; }

/// Adds the terms of the patterns just evaluated, and returns their shares as `Scope::posteriors` takes them.
std::vector<double> add_terms(const Likelihood& likelihood, const Mixture& mixture,
                              std::span<const double> counts, double power, Evaluation& result) {
    std::vector<double> shares = likelihood.posteriors();
    const std::size_t count = mixture.components.size();
    for (std::size_t p = 0; p < counts.size(); ++p) {
        const double log_likelihood = likelihood.column_log_likelihoods()[p];
        double sum = 0;
        for (const Component& component : mixture.components) {
            const double share = shares[p * count + component.index];
            if (!(share > 0)) continue;
            const double log_ratio = std::log(share / component.weight);
            const double heated = power == 1 ? share : component.weight * std::exp(power * log_ratio);
            result.terms.push_back({component.index, heated, log_likelihood + log_ratio});
            sum += heated;
        }
        for (Evaluation::Term& term : std::span(result.terms).subspan(result.first_term.back()))
            shares[p * count + term.component] = term.share /= sum;
        result.first_term.push_back(result.terms.size());
        result.log_likelihood += counts[p] * log_likelihood;
        result.heated += counts[p] * (power * log_likelihood + std::log(sum));
    }
    return shares;
}

}  // namespace

SitePatterns with_classes(SitePatterns drawn, const Partition& partition) {
    const std::vector<Component>& components = drawn.mixture.components;
    for (Column& column : drawn.patterns) {
        const Component& own = components[column.components.terms.front().component];
        const bool all = !has_many_classes(partition.models[partition.blocks[own.block].model]);
        column.components.terms.clear();
        for (const Component& other : components) {
            if (other.block == own.block && (all || other.system == own.system))
                column.components.terms.push_back({other.index, 1});
        }
    }
    return drawn;
}

WholeTree::WholeTree(const Chain& chain, bool given_classes) : chain_(chain) {
    if (given_classes && std::ranges::any_of(chain.partition.models, has_many_classes)) {
        by_class_ = vector_of(chain.drawn,
                              [&](const SitePatterns& set) { return with_classes(set, chain.partition); });
    }
    for (std::size_t set = 0; set < chain.trees.size(); ++set) {
        const Tree tree = to_tree(chain.trees[set].topology());
        lengths_.push_back(tree.length);
        lengths_.back().back() = 0;
        const SitePatterns& data = is_whole() ? chain.data[set] : by_class_[set];
        const std::size_t patterns = data.patterns.size();
        const std::size_t components =
            is_whole() ? data.mixture.components.size() / chain.partition.blocks.size() : 1;
        const std::size_t count =
            1 + patterns / std::clamp<std::size_t>(kTileTerms / components, 2, kTilePatterns);
        for (std::size_t k = 0; k < count; ++k) {
            const std::size_t first = k * patterns / count, width = (k + 1) * patterns / count - first;
            tiles_.push_back({set, std::span(data.counts).subspan(first, width),
                              shared_schedule(tree, std::span(data.patterns).subspan(first, width))});
        }
    }
}

Evaluation WholeTree::at(std::span<const double> values, std::span<const double> scales,
                         bool with_gradient) const {
    const Partition partition = chain_.parameters.partition(values);
    const Mixture mixture = expand_again(partition, chain_.partition, chain_.data.front().mixture);
    Gradient sums{{}, chain_.parameters.zero_gradient(mixture)};
    std::vector<double> by_scale(lengths_.size());
    Likelihood& likelihood = thread_likelihood();
    Evaluation result{.first_term = {0}};
    for (const Tile& tile : tiles_) {
        const double scale = scales.empty() ? 1 : scales[tile.set];
        const auto lengths = vector_of(lengths_[tile.set], [&](double t) { return t * scale; });
        likelihood.evaluate(tile.schedule, mixture, lengths);
        const std::vector<double> shares = add_terms(likelihood, mixture, tile.counts, chain_.power, result);
        if (!with_gradient) continue;
        sums.lengths.assign(lengths.size(), 0);
        likelihood.differentiate(sums, {.columns = tile.counts, .posteriors = shares});
        by_scale[tile.set] += std::inner_product(lengths.begin(), lengths.end(), sums.lengths.begin(), 0.0);
        // The weights are not heated, and all the sums are multiplied by the power below.
        const std::size_t count = mixture.components.size();
        for (std::size_t k = 0; k < shares.size(); ++k) {
            if (!(shares[k] > 0)) continue;
            sums.mixture.weights[k % count] +=
                tile.counts[k / count] * shares[k] / (mixture.components[k % count].weight * chain_.power);
        }
    }
    if (!with_gradient) return result;
    result.gradient = chain_.parameters.gradient(partition, mixture, sums.mixture);
    result.gradient.insert(result.gradient.end(), by_scale.begin(), by_scale.end());
    for (double& slope : result.gradient) slope *= chain_.power;
    return result;
}

void draw_components(Chain& chain, const Evaluation& whole) {
    chain.log_likelihood = 0;
    chain.marginal_log_likelihood = whole.log_likelihood;
    auto first = whole.first_term.begin();
    for (std::size_t set = 0; set < chain.data.size(); ++set) {
        const SitePatterns& data = chain.data[set];
        SitePatterns& drawn = chain.drawn[set];
        drawn.patterns.clear();
        drawn.counts.clear();
        for (std::size_t p = 0; p < data.patterns.size(); ++p, ++first) {
            const std::span terms = std::span(whole.terms).subspan(first[0], first[1] - first[0]);
            const std::vector<double> shares = vector_of(terms, &Evaluation::Term::share);
            std::vector<double> counts(terms.size());
            for (int column = 0; column < data.counts[p]; ++column)
                ++counts.at(draw_weighted(chain.random, shares));
            for (std::size_t k = 0; k < terms.size(); ++k) {
                if (counts[k] == 0) continue;
                const Component& component = data.mixture.components[terms[k].component];
                drawn.patterns.push_back(data.patterns[p]);
                drawn.patterns.back().components.terms = {{component.index, 1 / component.weight}};
                drawn.counts.push_back(counts[k]);
                chain.log_likelihood += counts[k] * terms[k].log_likelihood;
            }
        }
    }
    chain.restart(chain.position());
}

void draw_components(Chain& chain) { draw_components(chain, WholeTree(chain, false).at(chain.values)); }

}  // namespace esr::inline mcmc
