#pragma once

// Exact draws from a posterior's prior, and data to go with them.

#include <algorithm>
#include <cmath>

#include "engine/core/parts.hpp"
#include "engine/mcmc/chain.hpp"
#include "engine/numeric/variates.hpp"
#include "engine/simulate/evolve.hpp"
#include "io/formats/model/model_string.hpp"
#include "models/vectors.hpp"
#include "tests/support/small_cases.hpp"

namespace esr::test {

inline Posterior blank_posterior(int tips, int columns, const Partition& partition, LengthPrior prior = {},
                                 const std::vector<std::string>& matrices = {}) {
    Random random = random_stream(1);
    return without_data(make_posterior(
        {random_alignment(random, tips, columns, std::string(kLetters)), partition, {}, prior, matrices}));
}

/// A third of the columns under the first model, and the rest under the second.
inline Partition two_parts(const std::string& first, const std::string& second, Linkage linkage,
                           int columns) {
    Partition partition;
    partition.models = {parse_model(first), parse_model(second)};
    partition.blocks = {{0, 1, linkage == Linkage::scaled, "a"}, {1, 1, false, "b"}};
    partition.block_by_column = vector_of(counting(columns), [](int j) { return j % 3 == 0 ? 0 : 1; });
    partition.linkage = linkage;
    return partition;
}

inline std::vector<double> flat_shares(Random& random, int count) {
    return normalised(vector_of(counting(count), [&](int /*k*/) { return draw_exponential(random); }));
}

/// Each tip joins a random branch, which makes all topologies equally likely.
inline Topology uniform_topology(Random& random, int tips) {
    Topology topology(tips);
    topology.join(0, 1, 1);
    for (int tip = 2, node = tips; tip < tips; ++tip, node += 3) {
        const std::vector<int> branches = branches_in_order(topology);
        const int end = branches[draw_index(random, static_cast<int>(branches.size()))];
        topology.join(node + 1, topology.across[end], 1);
        topology.join(node + 2, end, 1);
        topology.join(node, tip, 1);
    }
    return topology;
}

inline Topology with_prior_lengths(Topology topology, const LengthPrior& prior, Random& random) {
    const std::vector<int> branches = branches_in_order(topology);
    const std::vector<double> shares = flat_shares(random, static_cast<int>(branches.size()));
    const double total = draw_exponential(random) / prior.value;
    for (std::size_t k = 0; k < branches.size(); ++k) {
        double length = total * shares[k];
        if (prior.kind == LengthPrior::Kind::uniform) length = prior.value * draw_uniform(random);
        if (prior.kind == LengthPrior::Kind::exponential) length = draw_exponential(random) / prior.value;
        topology.join(branches[k], topology.across[branches[k]],
                      std::clamp(length, kShortestSampled, kLongestSampled));
    }
    return topology;
}

inline Position draw_from_prior(const Posterior& posterior, Random& random) {
    Position position;
    const Topology topology = uniform_topology(random, posterior.alignment.sequences());
    for (std::size_t s = 0; s < (posterior.partition.is_unlinked() ? posterior.partition.blocks.size() : 1);
         ++s)
        position.trees.push_back(with_prior_lengths(topology, posterior.length_prior, random));
    const Parameters parameters(posterior);
    for (const ValueGroup& group : parameters.groups()) {
        std::vector<double> values = flat_shares(random, group.size());
        if (group.kind == ValueGroup::Kind::alpha) values = {draw_exponential(random)};
        if (group.kind == ValueGroup::Kind::invariable) values = {draw_uniform(random)};
        if (group.kind == ValueGroup::Kind::matrix)
            values[0] = draw_index(random, static_cast<int>(posterior.matrices.size()));
        for (int k = 0; k < group.size(); ++k) position.values.push_back(values[k] / group.weights[k]);
    }
    return position;
}

inline Posterior with_data_from(Posterior posterior, const Position& position, Random& random) {
    const Sample truth = to_sample(posterior, position, 0);
    const History history =
        evolve(truth.tree, partition_of(posterior, truth), posterior.alignment.columns(), random);
    posterior.alignment.rows = tip_alignment(truth.tree, history).rows;
    return posterior;
}

/// By the whole-tree kernel, from nothing but what a sample holds.
inline double fresh_log_likelihood(const Posterior& posterior, const Sample& sample) {
    const Partition partition = partition_of(posterior, sample);
    double sum = 0;
    for (int block = 0; block < std::ssize(partition.blocks); ++block) {
        const Part part = part_of(posterior.alignment, sample.tree, partition, block);
        sum += exact_log_likelihood(exact_patterns(part.alignment, part.partition), part.tree);
    }
    return sum;
}

/// The mean over its standard error, for independent values.
inline double z_score(const std::vector<double>& values) {
    const auto count = static_cast<double>(values.size());
    const double mean = sum_of(values) / count;
    const double squares = sum_of(vector_of(values, [&](double x) { return (x - mean) * (x - mean); }));
    return mean == 0 ? 0 : mean / std::sqrt(squares / (count - 1) / count);
}

}  // namespace esr::test
