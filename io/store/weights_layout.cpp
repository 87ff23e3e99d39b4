#include "io/store/weights_layout.hpp"

#include "io/store/run.hpp"

namespace esr::inline store {
namespace {

std::string sampled_group(const std::string& label) { return start_group(label) + "/posterior"; }

}  // namespace

Datasets sampled_model_datasets(const std::string& label, const SampledModel& sampled) {
    const std::string group = sampled_group(label);
    return {
        text_dataset(group + "/fingerprint", {}, {sampled.fingerprint}, "A checksum of the samples"),
        scalar_dataset(group + "/runs", sampled.runs, "The independent runs that drew them"),
        scalar_dataset(group + "/samples", sampled.samples, "The samples that are weighted, over all runs"),
        flag_dataset(group + "/runs_agreed", sampled.runs_agreed, "1 if the runs met the stopping rule"),
        flag_dataset(group + "/fixed_topology", sampled.fixed_topology,
                     "1 if the topology was given, and so is not held out")};
}

std::optional<SampledModel> read_sampled_model(const StoreReader& store, const std::string& label) {
    const std::string group = sampled_group(label);
    if (!store.has(group + "/fingerprint")) return std::nullopt;
    return SampledModel{store.text(group + "/fingerprint"), store.scalar<int>(group + "/runs"),
                        store.scalar<int>(group + "/samples"), store.flag(group + "/runs_agreed"),
                        store.flag(group + "/fixed_topology")};
}

RowFormat<std::vector<WeightedCell>> weights_format(int cells) {
    return {
        "For each cell of a rectangle of the alignment, column by column: the 20 probabilities by the "
        "weights "
        "alone; Pareto's k; the standard error of ln p(true residue); the heaviest sample; 1 if it is "
        "flagged",
        [cells](RowCursor& row, std::vector<WeightedCell>& result) {
            result.resize(cells);
            for (WeightedCell& one : result)
                row(one.probabilities, one.shape, one.error, one.heaviest, one.flagged);
        }};
}

std::string weights_group(const std::string& label) { return model_group(label) + "/weights"; }

Datasets weights_datasets(const std::string& label, const Alignment& alignment,
                          const std::vector<WeightedCell>& cells) {
    const int columns = alignment.columns();
    const Axes axes{sequence_axis(alignment.sequences()), column_axis(columns)};
    const std::vector<double> lnp = vector_of(counting(cells.size()), [&](int index) {
        return log_probability_of(alignment, {index / columns, index % columns}, cells[index].probabilities);
    });
    return {
        array_dataset(weights_group(label) + "/pareto_k", axes, vector_of(cells, &WeightedCell::shape),
                      "The shape of the tail of the cell's importance weights"),
        array_dataset(weights_group(label) + "/true_lnp", axes, lnp,
                      "ln p(true residue) by the weights alone, which may flatter a flagged cell", "nats")};
}

std::vector<double> read_weighted_lnp(const StoreReader& store, const std::string& label) {
    if (!store.has_record(weights_group(label))) return {};
    return store.read<double>(weights_group(label) + "/true_lnp");
}

}  // namespace esr::inline store
