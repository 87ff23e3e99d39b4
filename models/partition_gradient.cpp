#include "models/partition_gradient.hpp"

#include <algorithm>

namespace esr::inline models {

int free_systems(const Model& model) {
    if (model.estimate_exchangeabilities) return static_cast<int>(model.classes.size());
    return model.frequency_mode == FrequencyMode::fixed ? 0 : 1;
}

MixtureGradient zero_gradient(const Partition& partition, std::size_t components) {
    int systems = 0;
    for (int m = 0; m < std::ssize(partition.models); ++m)
        if (const int free = free_systems(partition.models[m]); free > 0)
            systems = first_system(partition, m) + free;
    const std::vector<double> zeros(components);
    return {zeros, zeros, std::vector<StateMatrix>(systems), std::vector<StateVector>(systems)};
}

std::vector<ModelGradient> model_gradients(const Partition& partition, const Mixture& mixture,
                                           std::span<const Component> all, const MixtureGradient& sums) {
    std::vector<MixtureGradient> by_model(partition.models.size());
    std::size_t place = 0;
    for (const Component& component : all) {
        if (component.index > 0 && all[component.index - 1].block != component.block) place = 0;
        MixtureGradient& own = by_model[partition.blocks[component.block].model];
        own.rates.resize(std::max(own.rates.size(), place + 1));
        own.weights.resize(own.rates.size());
        own.rates[place] += partition.blocks[component.block].speed * sums.rates[component.index];
        own.weights[place++] += sums.weights[component.index];
    }
    std::vector<ModelGradient> gradients;
    for (int m = 0; m < std::ssize(partition.models); ++m) {
        const int first = first_system(partition, m);
        // A system without sums has derivatives of 0.
        for (int s = first; s < first + free_systems(partition.models[m]) && s < std::ssize(sums.generators);
             ++s) {
            by_model[m].generators.push_back(sums.generators[s]);
            by_model[m].root_frequencies.push_back(sums.root_frequencies[s]);
        }
        gradients.push_back(
            model_gradient(partition.models[m], std::span(mixture.systems).subspan(first), by_model[m]));
    }
    return gradients;
}

}  // namespace esr::inline models
