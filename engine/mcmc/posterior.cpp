#include "engine/mcmc/posterior.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/core/error.hpp"
#include "engine/fit/frequencies.hpp"
#include "engine/mcmc/parameters.hpp"
#include "models/library.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

void check_binary(const Tree& tree) {
    const std::vector<std::vector<int>> below = children(tree);
    // A root may have three children, also under a chain of nodes with one.
    int top = tree.root();
    while (top >= 0 && below[top].size() == 1) top = below[top][0];
    for (int node = 0; node < tree.size(); ++node) {
        if (below[node].size() > (node == top ? 3 : 2)) {
            throw InputError(
                "the tree has a polytomy, and only a binary tree can be held. Resolve it, or leave the tree "
                "out to sample the topology too");
        }
    }
}

void check_matrices(const Model& model, const std::vector<std::string>& matrices) {
    const bool has_one_matrix = std::ranges::all_of(model.classes, [&](const SubstitutionClass& process) {
        return process.exchangeabilities == model.classes[0].exchangeabilities;
    });
    for (const std::string& name : matrices) {
        if (!find_matrix(name))
            throw InputError(fmt::format("there is no matrix '{}' to average over", name));
        if (model.estimate_exchangeabilities || !has_one_matrix) {
            throw InputError(fmt::format(
                "the model {} has not one fixed matrix, so it cannot be averaged over matrices", model.name));
        }
        if (matrix_alphabet(name) == (is_3di_model(model) ? Alphabet::protein : Alphabet::three_di)) {
            throw InputError(
                fmt::format("the matrix {} is for another alphabet than the model {}", name, model.name));
        }
    }
}

/// As in a fit, blocks with lengths of their own share no values.
Partition with_own_models(Partition partition) {
    partition.models = vector_of(partition.blocks, [&](const Block& b) { return partition.models[b.model]; });
    for (int b = 0; b < std::ssize(partition.blocks); ++b)
        partition.blocks[b] = {b, 1, false, partition.blocks[b].name};
    return partition;
}

}  // namespace

Posterior make_posterior(Posterior given) {
    if (given.alignment.sequences() < kFewestToSample) {
        throw InputError(fmt::format("sampling trees needs at least {} sequences, and the alignment has {}",
                                     kFewestToSample, given.alignment.sequences()));
    }
    const double value = given.length_prior.value;
    if (!(value >= 1e-4 && value <= 1e4))
        throw InputError(
            fmt::format("the prior on lengths needs a value from 0.0001 to 10000, not {}", value));
    check_binary(given.tree);
    Partition& partition = given.partition;
    check_partition(partition, given.alignment.columns());
    if (partition.is_unlinked()) partition = with_own_models(std::move(partition));
    for (int m = 0; m < std::ssize(partition.models); ++m) {
        Model& model = partition.models[m];
        check_matrices(model, given.matrices);
        const FrequencyMode mode = model.frequency_mode;
        if (is_counted(mode) || (mode == FrequencyMode::optimised && model.start_from_counts)) {
            model.classes[0].frequencies =
                counted_frequencies(count_states(given.alignment, &partition, m),
                                    is_counted(mode) ? mode : FrequencyMode::counted);
        }
    }
    return given;
}

Posterior without_data(Posterior posterior) {
    for (std::string& row : posterior.alignment.rows) std::ranges::fill(row, '-');
    return posterior;
}

std::vector<SampledValue> sampled_values(const Posterior& posterior) { return Parameters(posterior).names(); }

Partition partition_of(const Posterior& posterior, const Sample& sample) {
    Partition partition = Parameters(posterior).partition(sample.values);
    for (std::size_t b = 0; b < sample.part_lengths.size(); ++b)
        partition.blocks[b].lengths = sample.part_lengths[b];
    return partition;
}

}  // namespace esr::inline mcmc
