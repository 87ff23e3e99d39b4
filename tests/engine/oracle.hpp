#pragma once

// The likelihood by its definition: no eigensystem, no vectors, no shared patterns and no scaling.

#include <cmath>
#include <vector>

#include "engine/likelihood/schedule.hpp"
#include "models/expansion.hpp"
#include "tests/support/small_cases.hpp"

namespace esr::test {

inline StateMatrix matrix_product(const StateMatrix& x, const StateMatrix& y) {
    StateMatrix result{};
    for (int i = 0; i < kStates * kStates; ++i) {
        for (int k = 0; k < kStates; ++k) result[i] += x[i - i % kStates + k] * y[k * kStates + i % kStates];
    }
    return result;
}

/// exp(Q t) by its series, halved eight times and squared back.
inline StateMatrix series_transitions(const SubstitutionClass& process, double distance) {
    StateMatrix generator{};
    double flow = 0;
    for (int a = 0; a < kStates; ++a) {
        for (int b = 0; b < kStates; ++b) {
            if (a == b) continue;
            const double rate = process.exchangeabilities[pair_index(a, b)] * process.frequencies[b];
            generator[a * kStates + b] = rate;
            generator[a * kStates + a] -= rate;
            flow += process.frequencies[a] * rate;
        }
    }
    StateMatrix sum{};
    for (int order = 14; order >= 0; --order) {
        sum = matrix_product(generator, sum);
        for (double& entry : sum) entry *= distance / 256 / flow / (order + 1);
        for (int a = 0; a < kStates; ++a) sum[a * kStates + a] += 1;
    }
    for (int squaring = 0; squaring < 8; ++squaring) sum = matrix_product(sum, sum);
    return sum;
}

/// Sums over every history of the internal nodes.
class Enumeration {
public:
    Enumeration(const Tree& tree, const Model& model)
        : tree_(tree), model_(model), components_(components(model)) {
        for (const Component& component : components_) {
            for (int node = 0; node < tree.root(); ++node) {
                transitions_.push_back(
                    series_transitions(model.classes[component.system], component.rate * tree.length[node]));
            }
        }
    }

    [[nodiscard]] double likelihood(const Column& column) const {
        double total = 0;
        for (const Component& component : components_) {
            // What each tip contributes, by the state of its parent.
            std::vector<StateVector> tips(tree_.size());
            const StateMatrix* transitions = &transitions_[component.index * tree_.root()];
            for (int node = 0; node < tree_.root(); ++node) {
                for (int i = 0; tree_.is_tip(node) && i < kStates * kStates; ++i) {
                    if (((column[tree_.sequence[node]] >> (i % kStates)) & 1U) != 0)
                        tips[node][i / kStates] += transitions[node][i];
                }
            }
            for_each_history(tree_, kStates, [&](const std::vector<int>& states) {
                double term = component.weight * model_.classes[component.system].frequencies[states.back()];
                for (int node = 0; node < tree_.root(); ++node) {
                    const int above = states[tree_.parent[node]];
                    term *= tree_.is_tip(node) ? tips[node][above]
                                               : transitions[node][above * kStates + states[node]];
                }
                total += term;
            });
        }
        return total;
    }

private:
    const Tree& tree_;
    const Model& model_;
    std::vector<Component> components_;
    std::vector<StateMatrix> transitions_;
};

/// Pruning with a logarithm for each state, for trees too large to enumerate. All branches have one length.
inline double log_pruning(const Tree& tree, const Model& model, const Column& column) {
    const auto log_sum = [](const auto& terms) {
        const double largest = *std::max_element(terms.begin(), terms.end());
        double sum = 0;
        for (const double term : terms) sum += std::exp(term - largest);
        return std::isinf(largest) ? largest : largest + std::log(sum);
    };
    std::vector<double> by_component;
    for (const Component& component : components(model)) {
        StateMatrix logs =
            series_transitions(model.classes[component.system], component.rate * tree.length[0]);
        for (double& entry : logs) entry = std::log(entry);
        std::vector<StateVector> below(tree.size());
        for (int node = 0; node < tree.root(); ++node) {
            for (int b = 0; tree.is_tip(node) && b < kStates; ++b)
                below[node][b] = std::log((column[tree.sequence[node]] >> b) & 1U);
            for (int a = 0; a < kStates; ++a) {
                StateVector terms = below[node];
                for (int b = 0; b < kStates; ++b) terms[b] += logs[a * kStates + b];
                below[tree.parent[node]][a] += log_sum(terms);
            }
        }
        for (int a = 0; a < kStates; ++a)
            below.back()[a] += std::log(model.classes[component.system].frequencies[a]);
        by_component.push_back(std::log(component.weight) + log_sum(below.back()));
    }
    return log_sum(by_component);
}

}  // namespace esr::test
