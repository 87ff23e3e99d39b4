#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/fit/fit.hpp"
#include "engine/tasks/record.hpp"

namespace esr::inline search {

/// Every matrix with every kind of frequencies and of rates, as model strings. A screen has a task for each,
/// and runs some of them.
std::vector<std::string> screen_candidates(Alphabet alphabet = Alphabet::protein);

/// Every matrix with each of two profile mixtures. A screen runs those of LG and of the best matrix.
std::vector<std::string> mixture_candidates();

struct CandidateFit {
    double log_likelihood = 0;
    int free_parameters = 0;
    bool converged = false;
};

struct ScreenedModel : CandidateFit {
    std::string name;
    double aic = 0;
    double bic = 0;
    std::string part;  ///< The one whose columns it was fitted to, if there are parts.
};

/// Fits candidates on the topology of `problem`, in stages that each follow up the best so far, and returns
/// them by BIC. The problem's own model only gives the lengths to start from. Mixtures are screened if they
/// have a record.
std::vector<ScreenedModel> screen_models(Executor& executor, const Problem& problem,
                                         const std::function<Model(const std::string&)>& parse,
                                         TaskRecord<CandidateFit>& record,
                                         TaskRecord<CandidateFit>* mixtures = nullptr);

/// The best `count` by BIC, and the best by AIC if it is not among them.
std::vector<std::string> best_models(const std::vector<ScreenedModel>& screened, std::size_t count);

}  // namespace esr::inline search
