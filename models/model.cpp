#include "models/model.hpp"

namespace esr {

int free_parameter_count(const Model& model) {
    const SiteRates& rates = model.site_rates;
    int count = rates.estimate_invariable ? 1 : 0;
    if (rates.estimate_shape) count += rates.kind == RateKind::free_rate ? 2 * rates.categories - 2 : 1;
    if (model.frequency_mode != FrequencyMode::fixed) count += kStates - 1;
    if (model.estimate_exchangeabilities) count += kStatePairs - 1;
    if (model.estimate_class_weights) count += static_cast<int>(model.classes.size()) - 1;
    return count;
}

}  // namespace esr
