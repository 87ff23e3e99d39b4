#include "models/expansion.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/categories.hpp"

namespace esr::inline models {

void start_shape(SiteRates& rates) {
    rates.alpha = 1;
    rates.weights.clear();
    rates.rates.clear();
    if (rates.kind != RateKind::free_rate) return;
    // The quantiles of that gamma, which is an exponential.
    rates.weights.assign(rates.categories, 1.0 / rates.categories);
    for (int k = 0; k < rates.categories; ++k)
        rates.rates.push_back(-std::log(1 - (k + 0.5) / rates.categories));
}

Categories rate_categories(const SiteRates& rates) {
    if (rates.kind == RateKind::uniform) return {{1}, {1}};
    if (rates.kind != RateKind::free_rate) {
        return {gamma_rates(rates), std::vector<double>(rates.categories, 1.0 / rates.categories)};
    }
    Categories result{rates.rates, rates.weights};
    const double mean =
        std::inner_product(rates.rates.begin(), rates.rates.end(), rates.weights.begin(), 0.0);
    for (double& rate : result.rates) rate /= mean;
    return result;
}

std::vector<ComponentSource> component_sources(const Model& model) {
    const SiteRates& rates = model.site_rates;
    std::vector<ComponentSource> sources;
    for (int process = 0; process < static_cast<int>(model.classes.size()); ++process) {
        for (int category = 0; category < rates.categories; ++category) {
            if (!model.classes_tied_to_rates || category == process) sources.push_back({process, category});
        }
        if (rates.invariable > 0 || rates.estimate_invariable) {
            sources.push_back({process, ComponentSource::kInvariable});
        }
    }
    return sources;
}

std::vector<Component> components(const Model& model) {
    // Keeps every product of three messages within the range of a double.
    constexpr double kSlowestRate = 1e-30;
    const Categories categories = rate_categories(model.site_rates);
    const double invariable = model.site_rates.invariable;
    const bool tied = model.classes_tied_to_rates;
    std::vector<Component> result;
    for (const auto [process, category] : component_sources(model)) {
        const int index = static_cast<int>(result.size());
        const double share = tied ? categories.weights[process] : model.classes[process].weight;
        if (category == ComponentSource::kInvariable) {
            result.push_back({process, 0, share * invariable, index});
        } else {
            result.push_back({process, std::max(categories.rates[category], kSlowestRate) / (1 - invariable),
                              share * (tied ? 1 : categories.weights[category]) * (1 - invariable), index});
        }
    }
    return result;
}

Mixture subset(Mixture mixture, std::span<const char> kept) {
    std::erase_if(mixture.components, [&](const Component& component) { return kept[component.index] == 0; });
    return mixture;
}

int first_system(const Partition& partition, int model) {
    int count = 0;
    for (int m = 0; m < model; ++m) count += static_cast<int>(partition.models[m].classes.size());
    return count;
}

std::vector<Component> components(const Partition& partition) {
    std::vector<Component> all;
    for (int b = 0; b < std::ssize(partition.blocks); ++b) {
        const Block& block = partition.blocks[b];
        const int first = first_system(partition, block.model);
        for (const Component& own : components(partition.models[block.model]))
            all.push_back(
                {first + own.system, block.speed * own.rate, own.weight, static_cast<int>(all.size()), b});
    }
    return all;
}

Mixture expand(const Partition& partition) {
    Mixture mixture{{}, components(partition)};
    for (const Model& model : partition.models) {
        for (const SubstitutionClass& process : model.classes)
            mixture.systems.push_back(std::make_shared<const Eigensystem>(decompose(process)));
    }
    return mixture;
}

}  // namespace esr::inline models
