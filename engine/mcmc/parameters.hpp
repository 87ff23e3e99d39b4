#pragma once

// The sampled values of a partition as one vector, with their priors.

#include <span>

#include "engine/core/random.hpp"
#include "engine/mcmc/posterior.hpp"
#include "models/expansion.hpp"

namespace esr::inline mcmc {

/// Values that have one prior together.
struct ValueGroup {
    /// All before `alpha` have a fixed sum and a flat prior.
    enum class Kind : std::uint8_t {
        exchangeabilities,
        frequencies,
        class_weights,
        category_weights,
        category_rates,
        speeds,
        alpha,
        invariable,
        matrix
    };
    Kind kind;
    int model;
    int first;
    /// One for each value. Times these, the values sum to 1: a speed counts by its block's share of columns.
    std::vector<double> weights;

    [[nodiscard]] bool has_fixed_sum() const { return kind < Kind::alpha; }
    [[nodiscard]] int size() const { return static_cast<int>(weights.size()); }
};

class Parameters {
public:
    explicit Parameters(const Posterior& posterior);

    [[nodiscard]] const std::vector<ValueGroup>& groups() const { return groups_; }
    [[nodiscard]] int size() const { return size_; }

    /// The partition's own values, kept clear of 0, with any matrix.
    [[nodiscard]] std::vector<double> start(Random& random) const;
    [[nodiscard]] Partition partition(std::span<const double> values) const;
    [[nodiscard]] MixtureGradient zero_gradient(const Mixture& mixture) const;
    /// The derivatives by the values, each as if the others stood still.
    [[nodiscard]] std::vector<double> gradient(const Partition& partition, const Mixture& mixture,
                                               const MixtureGradient& sums) const;

    [[nodiscard]] double log_prior(std::span<const double> values) const;
    /// The same model with its free rates at a mean of 1 and in rising order, since their labels mean
    /// nothing.
    [[nodiscard]] std::vector<double> reported(std::vector<double> values) const;
    [[nodiscard]] std::vector<SampledValue> names() const;

private:
    void add(ValueGroup::Kind kind, int model, std::vector<double> weights);

    Partition start_;
    std::vector<SubstitutionClass> matrices_;
    std::vector<bool> own_frequencies_;  ///< By model: whether they change with the matrix.
    std::vector<ValueGroup> groups_;
    int size_ = 0;
};

/// As `expand`, but it keeps the eigensystems of the classes that are as in `before`, whose mixture is given.
Mixture expand_again(const Partition& partition, const Partition& before, const Mixture& mixture);

}  // namespace esr::inline mcmc
