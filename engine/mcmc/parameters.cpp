#include "engine/mcmc/parameters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "models/library.hpp"
#include "models/partition_gradient.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

using Kind = ValueGroup::Kind;

/// To read or to write. All classes share free exchangeabilities, and the first stands for them.
auto& value_in(auto& partition, const ValueGroup& group, int k) {
    auto& model = partition.models[group.model];
    switch (group.kind) {
        case Kind::exchangeabilities:
            return model.classes[0].exchangeabilities[k];
        case Kind::frequencies:
            return model.classes[0].frequencies[k];
        case Kind::class_weights:
            return model.classes[k].weight;
        case Kind::category_weights:
            return model.site_rates.weights[k];
        case Kind::category_rates:
            return model.site_rates.rates[k];
        case Kind::speeds:
            return partition.blocks[k].speed;
        case Kind::alpha:
            return model.site_rates.alpha;
        default:
            return model.site_rates.invariable;
    }
}

double derivative_in(const ModelGradient& gradient, Kind kind, int k) {
    switch (kind) {
        case Kind::exchangeabilities:
            return gradient.exchangeabilities[k];
        case Kind::frequencies:
            return gradient.frequencies[k];
        case Kind::class_weights:
            return gradient.class_weights[k];
        case Kind::category_weights:
            return gradient.category_weights[k];
        case Kind::category_rates:
            return gradient.category_rates[k];
        case Kind::alpha:
            return gradient.alpha;
        case Kind::invariable:
            return gradient.invariable;
        default:
            return 0;
    }
}

/// As `LG` has, and `LG+F` or `LG+C20` has not. Another matrix then brings its own too.
bool has_matrix_frequencies(const Model& model) {
    if (model.frequency_mode != FrequencyMode::fixed || model.classes.size() > 1) return false;
    return std::ranges::any_of(matrix_names(), [&own = model.classes[0]](const std::string& name) {
        const SubstitutionClass matrix = find_matrix(name).value_or(SubstitutionClass());
        return matrix.exchangeabilities == own.exchangeabilities &&
               std::ranges::equal(matrix.frequencies, own.frequencies,
                                  [](double a, double b) { return std::abs(a - b) < 1e-9; });
    });
}

bool is_same_process(const SubstitutionClass& a, const SubstitutionClass& b) {
    return a.exchangeabilities == b.exchangeabilities && a.frequencies == b.frequencies;
}

/// So that no derivative by them is computed.
Partition with_counts_fixed(Partition partition) {
    for (Model& model : partition.models)
        if (is_counted(model.frequency_mode)) model.frequency_mode = FrequencyMode::fixed;
    return partition;
}

std::string state_name(const Model& model, int state) {
    constexpr std::string_view kNames = "AlaArgAsnAspCysGlnGluGlyHisIleLeuLysMetPheProSerThrTrpTyrVal";
    return std::string(is_3di_model(model) ? kLetters.substr(state, 1)
                                           : kNames.substr(static_cast<std::size_t>(state) * 3, 3));
}

std::vector<std::string> names_in(const ValueGroup& group, const Model& model) {
    if (group.kind == Kind::alpha) return {"alpha"};
    if (group.kind == Kind::invariable) return {"pinvar"};
    if (group.kind == Kind::matrix) return {"aamodel"};
    const auto states = vector_of(counting(kStates), [&](int a) { return state_name(model, a); });
    if (group.kind == Kind::exchangeabilities) {
        std::vector<std::string> pairs;
        for (int a = 1; a < kStates; ++a)
            for (int b = 0; b < a; ++b) pairs.push_back(fmt::format("r({}<->{})", states[b], states[a]));
        return pairs;
    }
    return vector_of(counting(group.size()), [&](int k) {
        if (group.kind == Kind::frequencies) return fmt::format("pi({})", states[k]);
        if (group.kind == Kind::speeds) return fmt::format("m{{{}}}", k + 1);
        if (group.kind == Kind::class_weights) return fmt::format("class_weight({})", k + 1);
        return fmt::format("{}({})", group.kind == Kind::category_rates ? "rate" : "rate_weight", k + 1);
    });
}

}  // namespace

Parameters::Parameters(const Posterior& posterior) : start_(posterior.partition) {
    for (const std::string& name : posterior.matrices)
        matrices_.push_back(find_matrix(name).value_or(SubstitutionClass()));
    const auto ones = [](std::size_t count) { return std::vector<double>(count, 1); };
    for (int m = 0; m < std::ssize(start_.models); ++m) {
        const Model& model = start_.models[m];
        const SiteRates& rates = model.site_rates;
        if (model.estimate_exchangeabilities) add(Kind::exchangeabilities, m, ones(kStatePairs));
        if (model.frequency_mode == FrequencyMode::optimised) add(Kind::frequencies, m, ones(kStates));
        if (model.estimate_class_weights) add(Kind::class_weights, m, ones(model.classes.size()));
        if (rates.estimate_shape && rates.kind == RateKind::free_rate) {
            add(Kind::category_weights, m, ones(rates.categories));
            add(Kind::category_rates, m, ones(rates.categories));
        } else if (rates.estimate_shape) {
            add(Kind::alpha, m, {1});
        }
        if (rates.estimate_invariable) add(Kind::invariable, m, {1});
        if (!matrices_.empty()) add(Kind::matrix, m, {1});
        own_frequencies_.push_back(!matrices_.empty() && has_matrix_frequencies(model));
    }
    if (std::ranges::none_of(start_.blocks, &Block::estimate_speed)) return;
    std::vector<double> columns(start_.blocks.size());
    for (int j = 0; j < posterior.alignment.columns(); ++j) ++columns[start_.block_of(j)];
    add(Kind::speeds, 0, normalised(columns));
}

void Parameters::add(Kind kind, int model, std::vector<double> weights) {
    // One share alone is always 1.
    if (kind < Kind::alpha && weights.size() == 1) return;
    size_ += groups_.emplace_back(ValueGroup{kind, model, size_, std::move(weights)}).size();
}

std::vector<double> Parameters::start(Random& random) const {
    std::vector<double> values;
    for (const ValueGroup& group : groups_) {
        if (group.kind == Kind::matrix) {
            values.push_back(draw_index(random, static_cast<int>(matrices_.size())));
        } else if (!group.has_fixed_sum()) {
            values.push_back(
                std::clamp(value_in(start_, group, 0), 0.1, group.kind == Kind::alpha ? 5 : 0.9));
        } else {
            std::vector<double> shares = normalised(vector_of(counting(group.size()), [&](int k) {
                return group.weights[k] * value_in(start_, group, k);
            }));
            for (int k = 0; k < group.size(); ++k)
                values.push_back((0.99 * shares[k] + 0.01 / group.size()) / group.weights[k]);
        }
    }
    return values;
}

Partition Parameters::partition(std::span<const double> values) const {
    Partition partition = start_;
    for (const ValueGroup& group : groups_) {
        std::vector<SubstitutionClass>& classes = partition.models[group.model].classes;
        if (group.kind == Kind::matrix) {
            const SubstitutionClass& matrix = matrices_.at(static_cast<std::size_t>(values[group.first]));
            classes[0].exchangeabilities = matrix.exchangeabilities;
            if (own_frequencies_[group.model]) classes[0].frequencies = matrix.frequencies;
        } else {
            for (int k = 0; k < group.size(); ++k) value_in(partition, group, k) = values[group.first + k];
        }
        if (group.kind != Kind::matrix && group.kind != Kind::exchangeabilities) continue;
        for (SubstitutionClass& other : std::span(classes).subspan(1))
            other.exchangeabilities = classes[0].exchangeabilities;
    }
    return partition;
}

MixtureGradient Parameters::zero_gradient(const Mixture& mixture) const {
    return models::zero_gradient(with_counts_fixed(start_), mixture.components.size());
}

std::vector<double> Parameters::gradient(const Partition& partition, const Mixture& mixture,
                                         const MixtureGradient& sums) const {
    const std::vector<ModelGradient> by_model =
        model_gradients(with_counts_fixed(partition), mixture, mixture.components, sums);
    std::vector<double> result(size_);
    for (const ValueGroup& group : groups_) {
        for (int k = 0; k < group.size(); ++k)
            result[group.first + k] = derivative_in(by_model[group.model], group.kind, k);
        if (group.kind != Kind::speeds) continue;
        for (const Component& component : mixture.components) {
            result[group.first + component.block] +=
                sums.rates[component.index] * component.rate / partition.blocks[component.block].speed;
        }
    }
    return result;
}

double Parameters::log_prior(std::span<const double> values) const {
    double sum = 0;
    for (const ValueGroup& group : groups_) {
        if (group.kind == Kind::alpha) sum -= values[group.first];
        if (group.kind == Kind::matrix) sum -= std::log(matrices_.size());
        // The flat density on K shares is (K - 1)!. As in MrBayes, this is that of all the values but the
        // last.
        for (int k = 1; k < group.size(); ++k) sum += std::log(k * group.weights[k - 1]);
    }
    return sum;
}

std::vector<double> Parameters::reported(std::vector<double> values) const {
    for (const ValueGroup& group : groups_) {
        if (group.kind != Kind::category_rates) continue;
        const std::span rates = std::span(values).subspan(group.first, group.size());
        const std::span weights = std::span(values).subspan(group.first - group.size(), group.size());
        const double mean = std::inner_product(rates.begin(), rates.end(), weights.begin(), 0.0);
        auto pairs =
            vector_of(counting(group.size()), [&](int k) { return std::pair(rates[k], weights[k]); });
        if (!start_.models[group.model].classes_tied_to_rates) std::ranges::sort(pairs);
        for (int k = 0; k < group.size(); ++k) {
            rates[k] = pairs[k].first / mean;
            weights[k] = pairs[k].second;
        }
    }
    return values;
}

std::vector<SampledValue> Parameters::names() const {
    std::vector<SampledValue> names;
    for (const ValueGroup& group : groups_) {
        const bool numbered = start_.models.size() > 1 && group.kind != Kind::speeds;
        for (const std::string& name : names_in(group, start_.models[group.model])) {
            names.push_back({numbered ? fmt::format("{}{{{}}}", name, group.model + 1) : name,
                             group.kind == Kind::matrix});
        }
    }
    return names;
}

Mixture expand_again(const Partition& partition, const Partition& before, const Mixture& mixture) {
    Mixture result{mixture.systems, components(partition)};
    auto system = result.systems.begin();
    for (std::size_t m = 0; m < partition.models.size(); ++m) {
        const std::vector<SubstitutionClass>& classes = partition.models[m].classes;
        for (std::size_t c = 0; c < classes.size(); ++c, ++system) {
            if (!is_same_process(classes[c], before.models[m].classes[c]))
                *system = std::make_shared<const Eigensystem>(decompose(classes[c]));
        }
    }
    return result;
}

}  // namespace esr::inline mcmc
