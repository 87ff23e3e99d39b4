#include <Eigen/Eigenvalues>
#include <algorithm>
#include <bit>
#include <cmath>

#include "models/expansion.hpp"
#include "models/transition_rows.hpp"

namespace esr::inline models {

Eigensystem decompose(const SubstitutionClass& process) {
    Eigensystem system;
    StateVector roots;
    for (int a = 0; a < kStates; ++a) {
        // Published profiles hold zeros, and the symmetric form divides by these roots.
        system.frequencies[a] = std::max(process.frequencies[a], 1e-10);
        roots[a] = std::sqrt(system.frequencies[a]);
    }
    using Matrix = Eigen::Matrix<double, kStates, kStates>;
    Matrix symmetric = Matrix::Zero();
    double flow = 0;
    for (int a = 0; a < kStates; ++a) {
        for (int b = 0; b < a; ++b) {
            const double rate = process.exchangeabilities[pair_index(a, b)];
            symmetric(a, b) = rate * roots[a] * roots[b];
            symmetric(a, a) -= rate * system.frequencies[b];
            symmetric(b, b) -= rate * system.frequencies[a];
            flow += 2 * rate * system.frequencies[a] * system.frequencies[b];
        }
    }
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
    for (int k = 0; k < kStates; ++k) {
        system.values[k] = k == kStates - 1 ? 0 : std::min(solver.eigenvalues()[k] / flow, 0.0);
        if (k > 0 && system.values[k] - system.values[k - 1] < kCloseEigenvalues)
            system.has_close_values = true;
        for (int a = 0; a < kStates; ++a) {
            const double entry = solver.eigenvectors()(a, k);
            system.right[a * kStates + k] = system.right_transposed[k * kStates + a] = entry / roots[a];
            system.left[k * kStates + a] = system.left_transposed[a * kStates + k] = entry * roots[a];
        }
    }
    return system;
}

StateMatrix transition_matrix(const Eigensystem& system, double distance) {
    return transition_rows(system, distance, kAnyState);
}

StateMatrix transition_rows(const Eigensystem& system, double distance, StateSet states) {
    // I + U (exp(lambda t) - 1) U^-1 keeps the small entries of a short branch to full precision.
    StateMatrix matrix{};
    for (int k = 0; k < kStates; ++k) {
        const double decay = std::expm1(system.values[k] * distance);
        for (StateSet rest = states; rest != 0; rest &= rest - 1) {
            const int a = std::countr_zero(rest);
            const double factor = system.right[a * kStates + k] * decay;
            for (int b = 0; b < kStates; ++b)
                matrix[a * kStates + b] += factor * system.left[k * kStates + b];
        }
    }
    for (int a = 0; a < kStates; ++a) matrix[a * kStates + a] += 1;
    for (double& entry : matrix) entry = std::max(entry, 0.0);
    return matrix;
}

}  // namespace esr::inline models
