#pragma once

#include "engine/core/tree.hpp"
#include "io/store/dataset.hpp"
#include "models/partition.hpp"

namespace esr::workflows {

/// A checksum of the values that a study's results depend on. Stores keep it, so what a version covers must
/// never change: a new input enters only where it is not at its default, or in a new version.
class Fingerprint {
public:
    /// Version 1 also covered the models' names, and so the names of files.
    static constexpr int kVersion = 2;

    explicit Fingerprint(int of_version) : version(of_version) {}

    template <class... Values>
    void operator()(const Values&... values) {
        (add(values), ...);
    }

    const int version;
    std::uint32_t sum = 0;

private:
    void add(const Tree& tree) {
        (*this)(tree.parent, tree.length, std::uint64_t{tree.label.size()});
        for (int node = 0; node < std::ssize(tree.label); ++node) add(full_label(tree, node));
        add(tree.sequence);
    }
    void add(const SubstitutionClass& process) {
        (*this)(process.exchangeabilities, process.frequencies, process.weight);
    }

    void add(const Model& model) {
        const SiteRates& rates = model.site_rates;
        if (version == 1) add(model.name);
        (*this)(model.classes, model.classes_tied_to_rates, model.estimate_class_weights,
                model.estimate_exchangeabilities, model.frequency_mode, model.start_from_counts, rates.kind,
                rates.categories, rates.alpha, rates.weights, rates.rates, rates.estimate_shape,
                rates.invariable, rates.estimate_invariable);
    }

    void add(const Partition& partition) {
        if (partition.block_by_column.empty()) return add(partition.models.front());
        (*this)(partition.models, partition.block_by_column, partition.linkage);
        for (const Block& block : partition.blocks)
            (*this)(block.model, block.speed, block.estimate_speed, block.lengths);
    }

    /// Numbers count as they lie in memory. A list that can grow is preceded by its length, in 64 bits.
    template <class Value>
    void add(const Value& value) {
        if constexpr (std::is_scalar_v<Value>) {
            sum = checksum(&value, sizeof value, sum);
        } else {
            if constexpr (requires { value.capacity(); }) add(std::uint64_t{value.size()});
            for (const auto& element : value) add(element);
        }
    }
};

}  // namespace esr::workflows
