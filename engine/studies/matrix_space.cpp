#include "engine/studies/matrix_space.hpp"

#include <algorithm>
#include <cmath>

#include "engine/analysis/descriptive.hpp"
#include "engine/fit/tiles.hpp"

namespace esr::inline studies {
namespace {

/// For two letters of average frequency this is an exchangeability of 1e-4, as in a fit of GTR20.
constexpr double kLeastRate = 5e-6;
constexpr double kMostRate = 100;

void for_each_pair(const auto& visit) {
    for (int a = 0; a < kStates; ++a)
        for (int b = 0; b < a; ++b) visit(a, b, pair_index(a, b));
}

std::span<const double> frequency_part(const Vector& x) { return std::span(x).subspan(kStatePairs); }

}  // namespace

double mean_rate(const SubstitutionClass& matrix) {
    double rate = 0;
    for_each_pair([&](int a, int b, int pair) {
        rate += 2 * matrix.exchangeabilities[pair] * matrix.frequencies[a] * matrix.frequencies[b];
    });
    return rate;
}

SubstitutionClass with_unit_rate(SubstitutionClass matrix) {
    const double rate = mean_rate(matrix);
    for (double& value : matrix.exchangeabilities) value /= rate;
    return matrix;
}

double matrix_correlation(const SubstitutionClass& a, const SubstitutionClass& b) {
    const Exchangeabilities &x = a.exchangeabilities, &y = b.exchangeabilities;
    const auto is_level = [](const Exchangeabilities& values) {
        return std::ranges::max(values) <= std::ranges::min(values) * (1 + 1e-9);
    };
    if (is_level(x) || is_level(y)) return kUndefined;
    return least_squares(x, y).slope * std::sqrt(sum_of_squares(x) / sum_of_squares(y));
}

MatrixGradient& MatrixGradient::operator+=(const MatrixGradient& other) {
    log_likelihood += other.log_likelihood;
    for (int pair = 0; pair < kStatePairs; ++pair) exchangeabilities[pair] += other.exchangeabilities[pair];
    for (int a = 0; a < kStates; ++a) frequencies[a] += other.frequencies[a];
    stretch += other.stretch;
    return *this;
}

MatrixGradient family_gradient(const Alignment& alignment, const FamilyFit& fitted,
                               const SubstitutionClass& matrix, double stretch) {
    const Problem problem{alignment, fitted.tree, family_model(matrix, fitted.rates)};
    const Mixture mixture = expand(problem.partition);
    Vector lengths = vector_of(fitted.tree.length, [&](double length) { return stretch * length; });
    lengths.back() = 0;
    const Vector by_component(mixture.components.size());
    Gradient sums{Vector(lengths.size()), {by_component, by_component, {StateMatrix()}, {StateVector()}}};
    double log_likelihood = 0;
    Likelihood& likelihood = thread_likelihood();
    for (const Tile& tile : make_tiles(problem, Tiling::wide)) {
        log_likelihood += likelihood.evaluate(tile.schedule, mixture, lengths);
        likelihood.differentiate(sums);
    }
    const ModelGradient by_value = model_gradient(problem.model(), mixture.systems, sums.mixture);
    return {log_likelihood, by_value.exchangeabilities, by_value.frequencies, dot(lengths, sums.lengths)};
}

MatrixSpace::MatrixSpace(DataSize data)
    : data_(data),
      model_{.classes = {{}}, .frequency_mode = FrequencyMode::optimised},
      frequencies_(model_, data),
      bounds_{Vector(kStatePairs, kLeastRate), Vector(kStatePairs, kMostRate)} {
    for (const Coordinate& coordinate : frequencies_.coordinates()) {
        bounds_.lower.push_back(coordinate.lower);
        bounds_.upper.push_back(coordinate.upper);
    }
}

Vector MatrixSpace::read(const SubstitutionClass& matrix) const {
    Vector x(kStatePairs);
    std::ranges::copy(frequencies_.read({.classes = {matrix}}), std::back_inserter(x));
    const SubstitutionClass floored = with_unit_rate({matrix.exchangeabilities, frequencies(x)});
    const StateVector& pi = floored.frequencies;
    for_each_pair([&](int a, int b, int pair) {
        x[pair] = floored.exchangeabilities[pair] * std::sqrt(pi[a] * pi[b]);
    });
    return within(bounds_, std::move(x));
}

StateVector MatrixSpace::frequencies(const Vector& x) const {
    Model model = model_;
    frequencies_.write(frequency_part(x), model);
    return model.classes[0].frequencies;
}

SubstitutionClass MatrixSpace::at(const Vector& x) const {
    SubstitutionClass matrix{.frequencies = frequencies(x)};
    const StateVector& pi = matrix.frequencies;
    for_each_pair(
        [&](int a, int b, int pair) { matrix.exchangeabilities[pair] = x[pair] / std::sqrt(pi[a] * pi[b]); });
    return matrix;
}

void MatrixSpace::chain(const MatrixGradient& sum, Point& point) const {
    const SubstitutionClass matrix = at(point.x);
    const StateVector& pi = matrix.frequencies;
    const double by_mean_rate = sum.stretch / mean_rate(matrix);
    ModelGradient by_value{.frequencies = sum.frequencies};
    point.gradient.assign(kSize, 0);
    for_each_pair([&](int a, int b, int pair) {
        const double rate = matrix.exchangeabilities[pair];
        const double by_rate = sum.exchangeabilities[pair] + 2 * by_mean_rate * pi[a] * pi[b];
        point.gradient[pair] = by_rate / std::sqrt(pi[a] * pi[b]);
        by_value.frequencies[a] += rate * (2 * by_mean_rate * pi[b] - by_rate / (2 * pi[a]));
        by_value.frequencies[b] += rate * (2 * by_mean_rate * pi[a] - by_rate / (2 * pi[b]));
    });
    const std::span<double> by_frequency = std::span(point.gradient).subspan(kStatePairs);
    frequencies_.differentiate(frequency_part(point.x), by_value, by_frequency);
    point.value = sum.log_likelihood + frequencies_.add_penalty(frequency_part(point.x), by_frequency);
}

Metric MatrixSpace::metric() const {
    return {[this](const Point& near, Vector& vector) {
        const SubstitutionClass matrix = at(near.x);
        const StateVector& pi = matrix.frequencies;
        const double time = data_.substitutions / mean_rate(matrix);
        // A variable x that acts as the mean of a count, over an exposure e, has the curvature e / x. Where
        // the slope is far above e, a step should only multiply x.
        const auto scale = [&](int i, double exposure) {
            vector[i] *= (near.x[i] + 0.3 / exposure) / (exposure + std::max(near.gradient[i], 0.0) / 2);
        };
        StateVector exposures;
        exposures.fill(data_.columns);
        for_each_pair([&](int a, int b, int pair) {
            const double exposure = 2 * time * std::sqrt(pi[a] * pi[b]);
            scale(pair, exposure);
            exposures[a] += exposure * near.x[pair] / (4 * pi[a]);
            exposures[b] += exposure * near.x[pair] / (4 * pi[b]);
        });
        for (int a = 0; a < kStates; ++a) scale(kStatePairs + a, exposures[a]);
    }};
}

int MatrixSpace::floored(const Vector& x) const {
    return static_cast<int>(std::count(x.begin(), x.begin() + kStatePairs, bounds_.lower.front()));
}

}  // namespace esr::inline studies
