#include "engine/mcmc/moves.hpp"

#include <algorithm>
#include <cmath>

#include "engine/mcmc/tuning.hpp"
#include "engine/mcmc/whole_tree.hpp"
#include "engine/tasks/stop.hpp"
#include "models/vectors.hpp"

namespace esr::inline mcmc {
namespace {

std::vector<double> relative_weights(std::span<const double> logs) {
    return vector_of(logs, [top = std::ranges::max(logs)](double x) { return std::exp(x - top); });
}

}  // namespace

int draw_log_weighted(Random& random, std::span<const double> logs) {
    return draw_weighted(random, relative_weights(logs));
}

double log_sum(std::span<const double> logs) {
    return std::ranges::max(logs) + std::log(sum_of(relative_weights(logs)));
}

bool sums_rates_for_regrafts(const Posterior& posterior) {
    return posterior.alignment.sequences() <= kFewSequences &&
           components(posterior.partition).size() > posterior.partition.blocks.size();
}

void run_generation(Chain& chain, StepSizes& sizes, int generation) {
    throw_if_stopped();
    const bool moves_topology = chain.posterior.tree.size() == 0;
    sweep_branches(chain, moves_topology);
    if (moves_topology)
        regraft_some(chain, static_cast<int>(std::ceil(kRegraftShare * 3 * (chain.topology().tips - 2))));
    if (moves_topology && chain.power == 1 && sums_rates_for_regrafts(chain.posterior) &&
        draw_uniform(chain.random) < kSummedShare)
        regraft_long_branches(chain);
    move_matrices(chain);
    if (chain.values.empty() && draw_uniform(chain.random) >= kLoneScaleShare) {
        draw_components(chain);
    } else {
        move_values(chain, sizes, generation);
    }
}

}  // namespace esr::inline mcmc
