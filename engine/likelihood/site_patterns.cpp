#include "engine/likelihood/site_patterns.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "engine/likelihood/likelihood.hpp"
#include "engine/numeric/quadrature.hpp"
#include "models/vectors.hpp"

namespace esr::inline likelihood {
namespace {

constexpr double kBytesPerRow = sizeof(kernel::Row) + 8;

/// For one column under one component.
double bytes_per_term(double sequences) { return kBytesPerRow * (4 * sequences + 30); }

double bytes_per_component(const Alignment& alignment) {
    return bytes_per_term(alignment.sequences()) * alignment.columns();
}

/// What a whole-tree likelihood takes for one column under one component.
double bytes_per_row(int sequences) { return 2 * kBytesPerRow * 2 * sequences; }

/// The patterns that a whole-tree likelihood takes at a time.
std::size_t evaluation_width(int sequences, std::size_t components) {
    constexpr double kRoom = 1e8, kMostRows = 256;
    return std::max(1.0, std::min(kMostRows, kRoom / bytes_per_row(sequences)) / components);
}

/// Calls `visit(likelihood, first pattern)` under all components, for a few patterns at a time, which bounds
/// the memory.
template <class Visit>
void evaluate_patterns(const SitePatterns& data, const Tree& tree, const Visit& visit) {
    const std::size_t width = evaluation_width(tree.size() / 2 + 1, data.mixture.components.size());
    Likelihood likelihood;
    std::vector<double> lengths = tree.length;
    lengths.back() = 0;
    for (std::size_t first = 0; first < data.patterns.size(); first += width) {
        std::vector<Column> some(data.patterns.begin() + first,
                                 data.patterns.begin() + std::min(first + width, data.patterns.size()));
        for (Column& column : some) column.components.terms.clear();
        const Schedule schedule = shared_schedule(tree, some);
        likelihood.evaluate(schedule, data.mixture, lengths);
        visit(likelihood, first);
    }
}

/// Zeroes the smallest shares, up to `negligible` in all or until `most` are left, and keeps the sum.
void drop_smallest(Vector& shares, double negligible, int most) {
    std::vector<int> order = counting(shares.size());
    std::ranges::stable_sort(order, {}, [&](int c) { return shares[c]; });
    double dropped = 0;
    for (int k = 0, left = std::ssize(order); left > 1; ++k, --left) {
        if (left <= most && dropped + shares[order[k]] > negligible) break;
        dropped += std::exchange(shares[order[k]], 0);
    }
    for (double& share : shares) share /= 1 - dropped;
}

/// Moves each profile's share onto a few of its rates. The invariable class has no log rate, and stays.
void gather_rates(const Mixture& mixture, Vector& shares, int rates) {
    std::map<int, std::vector<int>> by_system;
    for (int c = 0; c < std::ssize(shares); ++c) {
        if (shares[c] > 0 && mixture.components[c].rate > 0)
            by_system[mixture.components[c].system].push_back(c);
    }
    for (const auto& [system, members] : by_system) {
        const Vector logs = vector_of(members, [&](int c) { return std::log(mixture.components[c].rate); });
        const Vector masses =
            on_few_points(logs, vector_of(members, [&](int c) { return shares[c]; }), rates);
        for (std::size_t k = 0; k < members.size(); ++k) shares[members[k]] = masses[k];
    }
}

/// Without the columns' places among them.
SitePatterns select_patterns(const SitePatterns& data, const std::vector<int>& patterns, Vector counts) {
    SitePatterns some{data.mixture, vector_of(patterns, [&](int p) { return data.patterns[p]; }),
                      std::move(counts)};
    some.subtrees = data.subtrees;
    if (data.subtrees > 0) some.partials = vector_of(patterns, [&](int p) { return data.partials[p]; });
    return some;
}

}  // namespace

SitePatterns exact_patterns(const Alignment& alignment, const Partition& partition) {
    SitePatterns data{expand(partition)};
    std::map<std::pair<int, std::vector<StateSet>>, int> index;
    for (Column& column : columns_of(alignment, partition)) {
        const auto [found, is_new] = index.emplace(std::pair(column.components.block, column), index.size());
        if (is_new) {
            data.patterns.push_back(std::move(column));
            data.counts.push_back(0);
        }
        ++data.counts[found->second];
        data.pattern_of.push_back(found->second);
    }
    return data;
}

int most_components(const Alignment& alignment) {
    constexpr double kRoom = 1e9;
    return static_cast<int>(std::clamp(kRoom / bytes_per_component(alignment), 4.0, 1000.0));
}

void keep_likely_components(SitePatterns& data, const Tree& tree, Fidelity fidelity, int most) {
    const int count = static_cast<int>(data.mixture.components.size());
    evaluate_patterns(data, tree, [&](const Likelihood& likelihood, std::size_t pattern) {
        const Vector posteriors = likelihood.posteriors();
        for (auto posterior = posteriors.begin(); posterior != posteriors.end();
             posterior += count, ++pattern) {
            Vector shares(posterior, posterior + count);
            // The tails still tell where the rates kept should lie, so most of what may go goes afterwards.
            drop_smallest(shares, fidelity.negligible / 10, count);
            gather_rates(data.mixture, shares, std::min(fidelity.rates, most));
            drop_smallest(shares, 0.9 * fidelity.negligible, most);
            for (int c = 0; c < count; ++c)
                if (shares[c] != 0)
                    data.patterns[pattern].components.terms.push_back({c, shares[c] / posterior[c]});
        }
    });
}

SitePatterns likely_patterns(const Alignment& alignment, const Partition& partition, const Tree& tree,
                             Fidelity fidelity) {
    SitePatterns data = exact_patterns(alignment, partition);
    const int count = static_cast<int>(data.mixture.components.size());
    keep_likely_components(data, tree, fidelity, fidelity.fits_memory ? most_components(alignment) : count);
    return data;
}

SitePatterns by_column(const SitePatterns& data) {
    SitePatterns columns = select_patterns(data, data.pattern_of, Vector(data.pattern_of.size(), 1));
    columns.pattern_of = counting(columns.patterns.size());
    return columns;
}

std::vector<SitePatterns> in_parts(const SitePatterns& data, double bytes) {
    std::vector<SitePatterns> parts;
    double room = 0;
    for (std::size_t p = 0; p < data.patterns.size(); ++p) {
        const Column& pattern = data.patterns[p];
        const std::size_t terms = pattern.components.terms.size();
        const double needed =
            bytes_per_term(pattern.size()) * (terms > 0 ? terms : data.mixture.components.size());
        if (needed > room) {
            parts.push_back({data.mixture});
            room = bytes;
        }
        room -= needed;
        parts.back().patterns.push_back(pattern);
        parts.back().counts.push_back(data.counts[p]);
    }
    return parts;
}

SitePatterns random_half(const SitePatterns& data, Random& random) {
    std::map<int, double> drawn;
    for (const int pattern : data.pattern_of)
        if (drawn.empty() || draw_index(random, 2) == 0) drawn[pattern] += 2;
    using Drawn = decltype(drawn)::value_type;
    return select_patterns(data, vector_of(drawn, &Drawn::first), vector_of(drawn, &Drawn::second));
}

double exact_log_likelihood(const SitePatterns& data, const Tree& tree) {
    double sum = 0;
    evaluate_patterns(data, tree, [&](const Likelihood& likelihood, std::size_t pattern) {
        for (const double value : likelihood.column_log_likelihoods()) sum += data.counts[pattern++] * value;
    });
    return sum;
}

std::vector<double> exact_pattern_log_likelihoods(const SitePatterns& data, const Tree& tree) {
    std::vector<double> values;
    evaluate_patterns(data, tree, [&](const Likelihood& likelihood, std::size_t /*pattern*/) {
        for (const double value : likelihood.column_log_likelihoods()) values.push_back(value);
    });
    return values;
}

double evaluation_bytes(int sequences, std::size_t components) {
    return bytes_per_row(sequences) *
           static_cast<double>(components * evaluation_width(sequences, components));
}

int most_terms(const Alignment& alignment, const Partition& partition) {
    int most = 0;
    for (const Model& model : partition.models) {
        const int gathered = static_cast<int>(model.classes.size()) * (kFinest.rates + 1);
        most = std::max(most, std::min(static_cast<int>(components(model).size()), gathered));
    }
    return std::min(most, most_components(alignment));
}

double incremental_bytes(const Alignment& alignment, const Partition& partition) {
    return bytes_per_component(alignment) * most_terms(alignment, partition);
}

}  // namespace esr::inline likelihood
