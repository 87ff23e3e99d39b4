#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "engine/core/tree_edit.hpp"
#include "models/vectors.hpp"

namespace esr::inline reconstruct {

/// Weights that sum to 1, from their logarithms.
inline std::vector<double> shares_of(std::vector<double> logarithms) {
    const double largest = std::ranges::max(logarithms);
    for (double& value : logarithms) value = std::exp(value - largest);
    return normalised(std::move(logarithms));
}

/// The joint posterior of two nodes' states in one column, under one Markov process. Given the state s of
/// their common ancestor the two are independent, so p(a, b) = sum over s of p(s) p(a | s) p(b | s).
///
/// `Process` has the type `Vector`, with a value for each state, and these members:
///   root()         the prior at the root
///   tip(node)      1 for each state that the tip may have
///   up(node, x)    P x, where P is the transition matrix of the branch above the node
///   down(node, x)  x P
template <class Process>
class PairPosterior {
public:
    using Vector = typename Process::Vector;
    static constexpr int kSize = std::tuple_size_v<Vector>;

    PairPosterior(const Tree& tree, Process process)
        : tree_(tree),
          process_(std::move(process)),
          inside_(tree.size()),
          message_(tree.size()),
          posterior_(tree.size()) {
        if (!pass_up()) return;
        for (int node = tree.root() - 1; node >= 0; --node) {
            posterior_[node] = times(process_.down(node, over(posterior_[tree.parent[node]], message_[node])),
                                     inside_[node]);
        }
    }

    /// Minus infinity where the process cannot give the column. Every probability is then 0.
    [[nodiscard]] double log_likelihood() const { return log_likelihood_; }

    [[nodiscard]] double probability(int node, int state) const { return posterior_[node][state]; }

    [[nodiscard]] double probability(int one, int its_state, int other, int others_state) const {
        const int top = common_ancestor(tree_, std::array{one, other});
        return sum_of(
            times(posterior_[top], times(given(top, one, its_state), given(top, other, others_state))));
    }

private:
    static Vector times(Vector a, const Vector& b) {
        for (std::size_t state = 0; state < a.size(); ++state) a[state] *= b[state];
        return a;
    }
    static Vector over(Vector a, const Vector& b) {
        for (std::size_t state = 0; state < a.size(); ++state)
            a[state] = b[state] > 0 ? a[state] / b[state] : 0;
        return a;
    }

    static constexpr double kLeastUnscaled = 1e-30;

    bool pass_up() {
        // The children of a wide polytomy can push a state further down than a double reaches, and back up.
        using Wide = std::array<long double, kSize>;
        Wide ones;
        ones.fill(1);
        std::vector<Wide> product(tree_.size(), ones);
        double log_scale = 0;
        for (int node = 0; node < tree_.size(); ++node) {
            std::ranges::copy(product[node], inside_[node].begin());
            if (tree_.is_tip(node)) inside_[node] = process_.tip(node);
            if (node == tree_.root()) break;
            message_[node] = process_.up(node, inside_[node]);
            Wide& above = product[tree_.parent[node]];
            for (std::size_t state = 0; state < above.size(); ++state) above[state] *= message_[node][state];
            const long double largest = std::ranges::max(above);
            if (largest == 0) return false;
            if (largest > kLeastUnscaled) continue;
            for (long double& value : above) value /= largest;
            log_scale += static_cast<double>(std::log(largest));
        }
        Vector& root = posterior_.back() = times(process_.root(), inside_.back());
        const double total = sum_of(root);
        if (total == 0) return false;
        for (double& value : root) value /= total;
        log_likelihood_ = log_scale + std::log(total);
        return true;
    }

    /// For each state of its ancestor `top`, the probability that the node has this state.
    [[nodiscard]] Vector given(int top, int node, int state) const {
        Vector chance{};
        chance[state] = 1;
        for (; node != top; node = tree_.parent[node])
            chance = over(process_.up(node, times(inside_[node], chance)), message_[node]);
        return chance;
    }

    const Tree& tree_;
    Process process_;
    std::vector<Vector> inside_;   ///< The likelihood of the tips below, scaled.
    std::vector<Vector> message_;  ///< The same at the top of the node's branch.
    std::vector<Vector> posterior_;
    double log_likelihood_ = -std::numeric_limits<double>::infinity();
};

}  // namespace esr::inline reconstruct
