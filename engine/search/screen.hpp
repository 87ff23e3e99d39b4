#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/search/tasks.hpp"

namespace esr {

/// Every matrix with every kind of frequencies and of rates, as model strings. A screen has a row for each,
/// and fills those that it fits: the log-likelihood, the free parameters, and 1 if the fit converged.
std::vector<std::string> screen_candidates();
inline constexpr std::size_t kScreenRowWidth = 3;

struct ScreenedModel {
    std::string name;
    double log_likelihood = 0;
    int free_parameters = 0;
    bool converged = false;
    double aic = 0;
    double bic = 0;
};

/// Fits candidates on the topology of `problem`, in stages that each follow up the best so far, and returns
/// them by BIC. The problem's own model only gives the lengths to start from.
std::vector<ScreenedModel> screen_models(Executor& executor, const Problem& problem,
                                         const std::function<Model(const std::string&)>& parse,
                                         TaskRecord& record);

/// The best `count` by BIC, and the best by AIC if it is not among them.
std::vector<std::string> best_models(const std::vector<ScreenedModel>& screened, std::size_t count);

}  // namespace esr
