#include "models/model.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "models/partition.hpp"
#include "models/vectors.hpp"

namespace esr::inline models {

int free_parameter_count(const Model& model) {
    const SiteRates& rates = model.site_rates;
    int count = rates.estimate_invariable ? 1 : 0;
    if (rates.estimate_shape) count += rates.kind == RateKind::free_rate ? 2 * rates.categories - 2 : 1;
    if (model.frequency_mode != FrequencyMode::fixed) count += kStates - 1;
    if (model.estimate_exchangeabilities) count += kStatePairs - 1;
    if (model.estimate_class_weights) count += static_cast<int>(model.classes.size()) - 1;
    return count;
}

const Model& Partition::model() const {
    if (blocks.size() != 1 || blocks[0].speed != 1)
        throw std::logic_error("this needs one model for all columns");
    return models[blocks[0].model];
}

void check_partition(const Partition& partition, int columns) {
    std::set<int> blocks(partition.block_by_column.begin(), partition.block_by_column.end()), models;
    if (blocks.empty()) blocks = {0};
    for (const Block& block : partition.blocks) models.insert(block.model);
    const auto are_all = [](const std::set<int>& used, std::size_t count) {
        return count > 0 && used.size() == count && *used.begin() == 0 && *used.rbegin() + 1 == count;
    };
    if (!are_all(blocks, partition.blocks.size()) || !are_all(models, partition.models.size()) ||
        (!partition.block_by_column.empty() && partition.block_by_column.size() != columns))
        throw std::invalid_argument("the partition's columns, blocks and models do not match");
}

std::vector<int> block_columns(const Partition& partition, int block, int columns) {
    return indices_where(columns, [&](int column) { return partition.block_of(column) == block; });
}

double mean_speed(const Partition& partition) {
    const auto speed = [&](int block) { return partition.blocks[block].speed; };
    const std::vector<int>& blocks = partition.block_by_column;
    return blocks.empty() ? speed(0) : sum_of(vector_of(blocks, speed)) / static_cast<double>(blocks.size());
}

int free_parameter_count(const Partition& partition) {
    auto count = static_cast<int>(std::ranges::count(partition.blocks, true, &Block::estimate_speed));
    for (const Model& model : partition.models) count += free_parameter_count(model);
    return count;
}

void hold_values(Model& model) {
    model.frequency_mode = FrequencyMode::fixed;
    model.estimate_exchangeabilities = model.estimate_class_weights = false;
    model.site_rates.estimate_shape = model.site_rates.estimate_invariable = false;
}

}  // namespace esr::inline models
