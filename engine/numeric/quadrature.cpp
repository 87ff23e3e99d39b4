#include "engine/numeric/quadrature.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/vectors.hpp"

namespace esr::inline numeric {
namespace {

/// The weights that integrate every polynomial of a degree under the number of nodes: each is the sum of its
/// node's Lagrange polynomial.
Vector interpolating_weights(const Vector& points, const Vector& masses, const std::vector<int>& nodes) {
    Vector weights(points.size());
    for (const int node : nodes) {
        for (std::size_t k = 0; k < points.size(); ++k) {
            double term = masses[k];
            for (const int other : nodes)
                if (other != node) term *= (points[k] - points[other]) / (points[node] - points[other]);
            weights[node] += term;
        }
    }
    return weights;
}

/// The next choice of as many indices under `size`, ascending. False after the last.
bool next_choice(std::vector<int>& chosen, int size) {
    for (int k = static_cast<int>(chosen.size()) - 1, limit = size - 1; k >= 0; --k, --limit) {
        if (chosen[k] == limit) continue;
        std::iota(chosen.begin() + k, chosen.end(), chosen[k] + 1);
        return true;
    }
    return false;
}

/// The least-squares fit of a sum of functions by some of them.
struct Projection {
    Vector weights;  ///< Of those chosen.
    /// By function: the squared norm of what the chosen ones leave of it, and its product with the residual.
    Vector norms, slopes;
};

/// By Gram and Schmidt. `target` is each function's product with the sum.
Projection project(const std::vector<Vector>& products, const Vector& target,
                   const std::vector<int>& chosen) {
    Projection result{{}, {}, target};
    for (std::size_t c = 0; c < target.size(); ++c) result.norms.push_back(products[c][c]);
    std::vector<Vector> basis;
    for (const int pivot : chosen) {
        Vector next = products[pivot];
        for (const Vector& earlier : basis) add_scaled(next, -earlier[pivot], earlier);
        const double norm = std::sqrt(next[pivot]);
        for (std::size_t c = 0; c < next.size(); ++c) {
            next[c] /= norm;
            result.norms[c] -= next[c] * next[c];
        }
        result.weights.push_back(result.slopes[pivot] / norm);
        add_scaled(result.slopes, -result.weights.back(), next);
        basis.push_back(std::move(next));
    }
    for (std::size_t k = chosen.size(); k-- > 0;) {
        for (std::size_t later = k + 1; later < chosen.size(); ++later)
            result.weights[k] -= basis[k][chosen[later]] * result.weights[later];
        result.weights[k] /= basis[k][chosen[k]];
    }
    return result;
}

/// Moves the weights towards a fit, as far as none turns negative. False if one reached 0, and was dropped.
bool move_towards(const Vector& fitted, std::vector<int>& chosen, Vector& weights) {
    double fraction = 1;
    int blocking = -1;
    for (std::size_t k = 0; k < chosen.size(); ++k) {
        const double now = weights[chosen[k]];
        if (fitted[k] < 0 && now / (now - fitted[k]) < fraction) {
            fraction = now / (now - fitted[k]);
            blocking = chosen[k];
        }
    }
    for (std::size_t k = 0; k < chosen.size(); ++k)
        weights[chosen[k]] = chosen[k] == blocking ? 0 : std::lerp(weights[chosen[k]], fitted[k], fraction);
    return std::erase(chosen, blocking) == 0;
}

}  // namespace

// Lawson and Hanson's non-negative least squares, ended early, and adding the function that gains most.
Vector sparse_weights(const std::vector<Vector>& products, double tolerance) {
    const Vector target = vector_of(products, [](const Vector& row) { return sum_of(row); });
    Vector weights(target.size());
    std::vector<int> chosen;
    for (std::size_t round = 0; round < 3 * target.size(); ++round) {
        const Projection fit = project(products, target, chosen);
        if (!move_towards(fit.weights, chosen, weights)) continue;
        if (sum_of(target) - dot(weights, target) <= tolerance * tolerance) return weights;
        const auto gain = [&](int c) {
            const bool is_new = fit.slopes[c] > 0 && fit.norms[c] > 1e-10 * products[c][c];
            return is_new ? fit.slopes[c] * fit.slopes[c] / fit.norms[c] : 0;
        };
        const int best = std::ranges::max(counting(target.size()), {}, gain);
        if (!(gain(best) > 0)) break;
        chosen.push_back(best);
    }
    // Rounding has stopped the search, and all the functions are always right.
    weights.assign(target.size(), 1);
    return weights;
}

Vector on_few_points(const Vector& points, const Vector& masses, int count) {
    if (std::ssize(points) <= count) return masses;
    const double mean = dot(points, masses) / std::reduce(masses.begin(), masses.end());
    Vector best = masses;
    double least = INFINITY;
    std::vector<int> nodes(count);
    std::iota(nodes.begin(), nodes.end(), 0);
    for (bool more = true; more; more = next_choice(nodes, static_cast<int>(points.size()))) {
        // The errors in the next two moments are the sums of the polynomial that is 0 at every node, and of
        // its product with the distance from the mean.
        double next = 0, after_next = 0;
        for (std::size_t k = 0; k < points.size(); ++k) {
            double term = masses[k];
            for (const int node : nodes) term *= points[k] - points[node];
            next += term;
            after_next += term * (points[k] - mean);
        }
        const double error = std::abs(next) + std::abs(after_next);
        if (error >= least) continue;
        const Vector weights = interpolating_weights(points, masses, nodes);
        if (!std::ranges::all_of(weights, [](double weight) { return weight >= 0 && std::isfinite(weight); }))
            continue;
        least = error;
        best = weights;
    }
    return best;
}

}  // namespace esr::inline numeric
