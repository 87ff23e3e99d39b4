#include "engine/mcmc/run_summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

/// Without data the log-likelihood is 0 but for rounding, whose mixing means nothing.
constexpr double kRounding = 1e-9;

Draws from(const Draws& trace, int first) {
    return vector_of(trace, [&](const auto& run) { return std::vector(run.begin() + first, run.end()); });
}

Draws indicator(Draws trace, std::size_t matrix) {
    for (std::vector<double>& run : trace)
        for (double& value : run) value = value == static_cast<double>(matrix) ? 1 : 0;
    return trace;
}

double share_of(const std::vector<double>& marks) {
    return sum_of(marks) / static_cast<double>(marks.size());
}

}  // namespace

int first_tuned_sample(const ChainSettings& settings) {
    return kTuningGenerations / settings.sample_every + 1;
}

SampleRange after_burn_in(int samples, int percent, const ChainSettings& settings) {
    return {std::max(first_tuned_sample(settings), static_cast<int>(std::int64_t{samples} * percent / 100)),
            samples};
}

std::vector<SampledValue> sample_columns(const Posterior& posterior) {
    std::vector<SampledValue> columns{{"TL"}};
    for (std::size_t part = 0; posterior.partition.is_unlinked() && part < posterior.partition.blocks.size();
         ++part)
        columns.push_back({fmt::format("TL{{{}}}", part + 1)});
    std::ranges::copy(sampled_values(posterior), std::back_inserter(columns));
    return columns;
}

std::vector<double> sample_numbers(const Sample& sample) {
    const auto total = [](std::span<const double> lengths) {
        return sum_of(lengths.first(lengths.size() - 1));
    };
    std::vector<double> numbers{total(sample.tree.length)};
    std::ranges::transform(sample.part_lengths, std::back_inserter(numbers), total);
    std::ranges::copy(sample.values, std::back_inserter(numbers));
    return numbers;
}

RunHistory::RunHistory(const Posterior& posterior, int runs)
    : columns_(sample_columns(posterior)), matrices_(posterior.matrices), trees_(runs) {
    columns_.insert(columns_.begin(), {"LnL"});
    traces_.assign(columns_.size(), Draws(runs));
}

void RunHistory::add(int run, const Sample& sample) {
    traces_.front()[run].push_back(sample.log_likelihood);
    const std::vector<double> numbers = sample_numbers(sample);
    for (std::size_t k = 0; k < numbers.size(); ++k) traces_.at(k + 1)[run].push_back(numbers[k]);
    trees_.add(run, sample.tree);
}

std::vector<Quantity> RunHistory::quantities(int first) const {
    std::vector<Quantity> all;
    for (std::size_t k = 0; k < columns_.size(); ++k) {
        if (!columns_[k].is_matrix) {
            const auto [least, most] = std::ranges::minmax(pooled(traces_[k]));
            // Any other quantity that has never moved must fail the tests.
            if (k > 0 || !(most - least < kRounding)) all.push_back({columns_[k].name, traces_[k]});
            continue;
        }
        for (std::size_t matrix = 0; matrix < matrices_.size(); ++matrix) {
            Draws marks = indicator(traces_[k], matrix);
            const auto [least, most] = std::ranges::minmax(vector_of(from(marks, first), share_of));
            if (most >= kLeastComparedFrequency && least <= 1 - kLeastComparedFrequency)
                all.push_back({columns_[k].name + "=" + matrices_[matrix], std::move(marks)});
        }
    }
    return all;
}

bool RunHistory::has_converged(int first) const {
    // Where no split is frequent enough to compare, the ASDSF is NaN and the other tests decide.
    if (traces_.front().size() < 2 || asdsf(first) > kMostAsdsf) return false;
    return std::ranges::all_of(quantities(first), [&](const Quantity& one) {
        const Draws draws = from(one.trace, first);
        return bulk_effective_size(draws) >= kLeastEffectiveSize && r_hat(draws) <= kMostRHat;
    });
}

RunSummary RunHistory::summary(int first) const {
    RunSummary summary{{first, static_cast<int>(traces_.front().front().size())},
                       quantities(first),
                       {},
                       trees_.agreement(first),
                       trees_.splits(first),
                       trees_.topologies(first),
                       has_converged(first)};
    for (Quantity& one : summary.quantities) {
        const Draws draws = from(one.trace, first);
        one.marginal = marginal_of(pooled(draws));
        one.effective_size = bulk_effective_size(draws);
        one.r_hat = r_hat(draws);
    }
    for (std::size_t k = 0; k < columns_.size(); ++k) {
        if (!columns_[k].is_matrix) continue;
        std::vector<MatrixShare> shares = vector_of(counting(matrices_.size()), [&](int matrix) {
            return MatrixShare{columns_[k].name, matrices_[matrix],
                               share_of(pooled(indicator(from(traces_[k], first), matrix)))};
        });
        std::ranges::stable_sort(shares, std::greater{}, &MatrixShare::probability);
        std::ranges::copy(shares, std::back_inserter(summary.matrices));
    }
    return summary;
}

}  // namespace esr::inline mcmc
