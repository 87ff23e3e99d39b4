#include "engine/reconstruct/presence_likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>

#include "models/categories.hpp"

namespace esr::inline reconstruct {
namespace {

/// The first partials are the three kinds of tip, in the order of `Occupancy`.
constexpr int kTipPartials = 3;
constexpr double kLeastRedrawn = 1e-12;

}  // namespace

std::array<double, 2> GapModel::root_frequencies() const {
    const double total = 1 + (root_excess - 1) * residue_frequency;
    return {(1 - residue_frequency) / total, root_excess * residue_frequency / total};
}

std::array<std::vector<double>, kGapRateClasses> redraw_chances(const GapModel& model, const Tree& tree) {
    const std::vector<double> rates =
        gamma_rates({.kind = RateKind::gamma_mean, .categories = kGapRateClasses, .alpha = model.alpha});
    std::array<std::vector<double>, kGapRateClasses> chances;
    for (int k = 0; k < kGapRateClasses; ++k) {
        for (int node = 0; node < tree.root(); ++node) {
            const double chance =
                std::max(kLeastRedrawn, -std::expm1(-model.rate * rates[k] * tree.length[node]));
            chances[k].push_back(tree.is_tip(node) ? chance + model.tip_noise * (1 - chance) : chance);
        }
    }
    return chances;
}

Occupancies occupancies(const Alignment& alignment) {
    Occupancies result;
    for (const std::string& row : alignment.rows) {
        std::vector<Occupancy>& states = result.emplace_back(row.size(), Occupancy::unknown);
        if (row.find_first_not_of("-?") == std::string::npos) continue;
        for (std::size_t column = 0; column < row.size(); ++column) {
            if (row[column] != '?') states[column] = row[column] == '-' ? Occupancy::gap : Occupancy::residue;
        }
    }
    return result;
}

PresenceLikelihood::PresenceLikelihood(const Occupancies& tips, Tree tree)
    : tree_(std::move(tree)), inside_(tree_.size()) {
    std::unordered_map<std::int64_t, int> known;
    const auto find_or_add = [&](Step step) {
        const auto [entry, added] =
            known.try_emplace((std::int64_t{step.first} << 32) + step.second, kTipPartials + steps_.size());
        if (added) steps_.push_back(step);
        return entry->second;
    };
    for (int node = 0; node < tree_.size(); ++node) {
        if (tree_.is_tip(node)) {
            const std::vector<Occupancy>& row = tips[tree_.sequence[node]];
            for (const Occupancy state : row) inside_[node].push_back(static_cast<int>(state));
            const bool blank = std::ranges::count(row, Occupancy::unknown) == std::ssize(row);
            inside_[node].push_back(static_cast<int>(blank ? Occupancy::unknown : Occupancy::gap));
        }
        if (node == tree_.root()) break;
        known.clear();
        std::vector<int> messages = inside_[node];
        for (int& message : messages) message = find_or_add({node, message, 0});
        std::vector<int>& above = inside_[tree_.parent[node]];
        if (above.empty()) {
            above = std::move(messages);
            continue;
        }
        known.clear();
        for (std::size_t column = 0; column < above.size(); ++column) {
            above[column] = find_or_add({kNone, above[column], messages[column]});
        }
    }
    for (std::vector<Partial>& partials : partials_) {
        partials = {{{1, 0}}, {{0, 1}}, {{1, 1}}};
        partials.resize(kTipPartials + steps_.size());
    }
}

inline PresenceLikelihood::Partial PresenceLikelihood::aligned(const Partial& partial) {
    const auto [gap, residue] = partial.value;
    const int lead = partial.exponent[0] - partial.exponent[1];
    const int top = std::max(partial.exponent[0], partial.exponent[1]);
    return {{lead < 0 ? std::ldexp(gap, lead) : gap, lead > 0 ? std::ldexp(residue, -lead) : residue},
            {top, top}};
}

inline PresenceLikelihood::Partial PresenceLikelihood::lifted(const Partial& below, double redrawn,
                                                              const std::array<double, 2>& frequency) {
    const auto [value, exponent] = aligned(below);
    const double fresh = redrawn * (frequency[0] * value[0] + frequency[1] * value[1]);
    return {{(1 - redrawn) * value[0] + fresh, (1 - redrawn) * value[1] + fresh}, exponent};
}

void PresenceLikelihood::evaluate(const GapModel& model) {
    frequency_ = model.frequencies();
    root_frequency_ = model.root_frequencies();
    redrawn_ = redraw_chances(model, tree_);
    for (int k = 0; k < kGapRateClasses; ++k) {
        std::vector<Partial>& partials = partials_[k];
        for (std::size_t index = 0; index < steps_.size(); ++index) {
            const Step& step = steps_[index];
            const Partial& first = partials[step.first];
            Partial& result = partials[kTipPartials + index];
            if (step.node != kNone) {
                result = lifted(first, redrawn_[k][step.node], frequency_);
                continue;
            }
            for (int state = 0; state < 2; ++state) {
                double value = first.value[state] * partials[step.second].value[state];
                int exponent = first.exponent[state] + partials[step.second].exponent[state];
                for (; value < 0x1p-128 && value > 0; exponent -= 128) value *= 0x1p128;
                result.value[state] = value;
                result.exponent[state] = exponent;
            }
        }
    }
    log_observable_ = std::log(-std::expm1(class_shares(std::ssize(inside_.back()) - 1).second));
}

std::pair<std::array<double, kGapRateClasses>, double> PresenceLikelihood::class_shares(int column) const {
    std::array<Partial, kGapRateClasses> roots;
    for (int k = 0; k < kGapRateClasses; ++k)
        roots[k] = lifted(partials_[k][inside_.back()[column]], 1, root_frequency_);
    const int top =
        std::ranges::max(roots, {}, [](const Partial& root) { return root.exponent[0]; }).exponent[0];
    std::array<double, kGapRateClasses> shares{};
    double sum = 0;
    for (int k = 0; k < kGapRateClasses; ++k) {
        sum += shares[k] = std::ldexp(roots[k].value[0], roots[k].exponent[0] - top);
    }
    for (double& share : shares) share /= sum;
    return {shares, std::log(sum / kGapRateClasses) + top * std::numbers::ln2};
}

double PresenceLikelihood::column_log_likelihood(int column) const {
    return class_shares(column).second - log_observable_;
}

std::vector<double> PresenceLikelihood::presence(int column) const {
    using Pair = std::array<double, 2>;
    const auto shares = class_shares(column).first;
    std::vector<Pair> total(tree_.size());
    std::vector<Pair> posterior(tree_.size());
    for (int k = 0; k < kGapRateClasses; ++k) {
        for (int node = tree_.root(); node >= 0; --node) {
            const Partial inside = aligned(partials_[k][inside_[node][column]]);
            const double redrawn = node == tree_.root() ? 1 : redrawn_[k][node];
            const Pair& frequency = node == tree_.root() ? root_frequency_ : frequency_;
            const Pair message = lifted(inside, redrawn, frequency).value;
            // The parent's posterior without this node's own message.
            Pair above = node == tree_.root() ? Pair{shares[k], 0} : posterior[tree_.parent[node]];
            for (int state = 0; state < 2; ++state) above[state] /= message[state];
            for (int state = 0; state < 2; ++state) {
                const double outside =
                    (1 - redrawn) * above[state] + redrawn * frequency[state] * (above[0] + above[1]);
                posterior[node][state] = outside * inside.value[state];
                total[node][state] += tree_.is_tip(node) ? outside : posterior[node][state];
            }
        }
    }
    std::vector<double> result(tree_.size());
    std::ranges::transform(total, result.begin(),
                           [](const Pair& both) { return both[1] / (both[0] + both[1]); });
    return result;
}

}  // namespace esr::inline reconstruct
