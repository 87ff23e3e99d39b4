#include "engine/analysis/calibration.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numbers>

#include "engine/analysis/statistics.hpp"
#include "engine/reconstruct/rough_residues.hpp"
#include "engine/simulate/evolve.hpp"

namespace esr::inline analysis {
namespace {

/// Not a seed that a user would give `esr simulate`, whose family would then be its own first replicate.
constexpr std::uint64_t kSeed = 0x63616c6962726174;

constexpr int kFewestReplicates = 4;
constexpr double kLevel = 0.01;
/// Outside these p-values, more replicates would seldom change the decision.
constexpr double kClearlyRejected = 0.002;
constexpr double kClearlyAccepted = 0.3;

double excess_of(const std::vector<Reconstruction>& nodes, const Alignment& alignment, const Tree& tree,
                 std::span<const std::uint8_t> scored) {
    double excess = 0;
    for (const int tip : tips_by_sequence(tree)) {
        const std::size_t row = tree.sequence[tip];
        const auto own = scored.subspan(row * alignment.columns(), alignment.columns());
        for (const ScoredResidue& residue : scored_residues(nodes[tip], alignment.rows[row], own))
            excess += double{residue.probability[residue.best]} - (residue.correct() ? 1 : 0);
    }
    return excess;
}

}  // namespace

double excess_without_refits(Executor& executor, const Alignment& alignment, const Fit& fitted,
                             std::span<const std::uint8_t> scored) {
    const std::vector<Reconstruction> nodes =
        rough_residue_reconstructions(executor, alignment, fitted.tree, fitted.partition);
    return excess_of(nodes, alignment, fitted.tree, scored);
}

double simulated_excess(Executor& executor, const Alignment& alignment, const Fit& fitted,
                        bool fixed_branches, std::span<const std::uint8_t> scored, int replicate) {
    Random random = random_stream(kSeed, replicate);
    const History history = evolve(fitted.tree, fitted.partition, alignment.columns(), random);
    Problem problem{alignment, fitted.tree, fitted.partition, fixed_branches};
    for (const int tip : tips_by_sequence(fitted.tree)) {
        std::string& row = problem.alignment.rows[fitted.tree.sequence[tip]];
        for (std::size_t column = 0; column < row.size(); ++column)
            if (state_set(row[column]) != kAnyState) row[column] = history[tip][column];
    }
    const Fit refitted = fit_quickly(executor, problem);
    return excess_of(
        rough_residue_reconstructions(executor, problem.alignment, refitted.tree, refitted.partition),
        problem.alignment, refitted.tree, scored);
}

CalibrationTest test_calibration(double observed, std::span<const double> simulated, double deviation_bound) {
    if (simulated.empty()) {
        const double z = std::abs(observed) / std::max(1.0, deviation_bound);
        const double p_value = std::erfc(z / std::numbers::sqrt2);
        if (p_value < kClearlyRejected) return {0, deviation_bound, p_value, true, true};
    }
    if (simulated.size() < kFewestReplicates) return {};
    const auto count = static_cast<double>(simulated.size());
    CalibrationTest test{mean_of(simulated), std::sqrt(sum_of_squares(simulated) / (count - 1))};

    // Mistakes are whole, so a difference of one says nothing, however alike the replicates are.
    const double apart = std::abs(observed - test.mean);
    const double t = apart / std::max(0.5, test.deviation * std::sqrt(1 + 1 / count));
    test.p_value = 2 * cdf(complement(boost::math::students_t(count - 1), t));
    test.rejected = test.p_value < kLevel;
    test.settled = simulated.size() >= kMostCalibrationReplicates || test.p_value < kClearlyRejected ||
                   test.p_value > kClearlyAccepted;
    return test;
}

}  // namespace esr::inline analysis
