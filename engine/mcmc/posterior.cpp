#include "engine/mcmc/posterior.hpp"

#include <algorithm>

namespace esr::inline mcmc {

Posterior without_data(Posterior posterior) {
    for (std::string& row : posterior.alignment.rows) std::ranges::fill(row, '-');
    return posterior;
}

}  // namespace esr::inline mcmc
