#include "io/store/fit_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>

#include "engine/core/error.hpp"
#include "io/formats/tree/newick.hpp"
#include "models/vectors.hpp"

namespace esr::inline store {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

/// More than a colon and any double take in Newick.
constexpr std::size_t kLengthWidth = 32;

template <class Choice, std::size_t Count>
Choice read_choice(const StoreReader& store, const std::string& path,
                   const std::array<std::string_view, Count>& names) {
    const auto found = std::ranges::find(names, store.text(path));
    if (found == names.end())
        throw InputError(fmt::format("{}: {} has an unknown value", store.path(), path));
    return static_cast<Choice>(found - names.begin());
}

Datasets rate_datasets(const std::string& group, const SiteRates& rates) {
    Datasets datasets{
        text_dataset(group + "/rate_kind", {}, {rate_kind_name(rates.kind)},
                     "uniform, gamma_mean, gamma_median or free_rate"),
        scalar_dataset(group + "/rate_categories", rates.categories, "Number of rate categories"),
        scalar_dataset(group + "/alpha", rates.alpha,
                       "Shape of the gamma distribution; unused for other rate kinds"),
        scalar_dataset(group + "/invariable_fraction", rates.invariable, "Share of invariable sites",
                       "fraction"),
        flag_dataset(group + "/estimate_shape", rates.estimate_shape,
                     "1 if alpha, or the free rates and weights, are fitted"),
        flag_dataset(group + "/estimate_invariable", rates.estimate_invariable,
                     "1 if the invariable fraction is fitted")};
    if (!rates.rates.empty()) {
        append(datasets, {array_dataset(group + "/rates", {{"category", rates.rates.size()}}, rates.rates,
                                        "Free rates; rescaled to mean 1 when used"),
                          array_dataset(group + "/rate_weights", {{"category", rates.weights.size()}},
                                        rates.weights, "Weights of the free rates", "fraction")});
    }
    return datasets;
}

SiteRates read_rates(const StoreReader& store, const std::string& group) {
    SiteRates rates;
    rates.kind = read_choice<RateKind>(store, group + "/rate_kind", kRateKinds);
    rates.categories = store.scalar<int>(group + "/rate_categories");
    rates.alpha = store.scalar<double>(group + "/alpha");
    rates.invariable = store.scalar<double>(group + "/invariable_fraction");
    rates.estimate_shape = store.flag(group + "/estimate_shape");
    rates.estimate_invariable = store.flag(group + "/estimate_invariable");
    if (store.has(group + "/rates")) {
        rates.rates = store.read<double>(group + "/rates");
        rates.weights = store.read<double>(group + "/rate_weights");
    }
    return rates;
}

Datasets model_datasets(const std::string& group, const Model& model) {
    const auto exchangeabilities = vector_of(model.classes, &SubstitutionClass::exchangeabilities);
    const auto frequencies = vector_of(model.classes, &SubstitutionClass::frequencies);
    const auto weights = vector_of(model.classes, &SubstitutionClass::weight);
    const Axis classes{"class", model.classes.size()};
    Datasets datasets{
        array_dataset(group + "/frequencies", {classes, state_axis()}, frequencies, "Equilibrium frequencies",
                      "fraction"),
        array_dataset(group + "/exchangeabilities", {classes, {"state pair", kStatePairs}}, exchangeabilities,
                      "The lower triangle by rows, as in PAML files, on an arbitrary scale"),
        array_dataset(group + "/class_weights", {classes}, weights, "Each class's share of the sites",
                      "fraction"),
        text_dataset(group + "/frequency_mode", {}, {frequency_mode_name(model.frequency_mode)},
                     "fixed, counted, counted_residues or optimised; of the first class"),
        flag_dataset(group + "/start_from_counts", model.start_from_counts,
                     "1 if optimised frequencies start from counted ones"),
        flag_dataset(group + "/classes_tied_to_rates", model.classes_tied_to_rates,
                     "1 if class k goes with rate category k alone"),
        flag_dataset(group + "/estimate_class_weights", model.estimate_class_weights,
                     "1 if the class weights are fitted"),
        flag_dataset(group + "/estimate_exchangeabilities", model.estimate_exchangeabilities,
                     "1 if the exchangeabilities are fitted")};
    append(datasets, rate_datasets(group, model.site_rates));
    return datasets;
}

Model read_model(const StoreReader& store, const std::string& group, const std::string& name) {
    const auto exchangeabilities = store.read<Exchangeabilities>(group + "/exchangeabilities");
    const auto frequencies = store.read<StateVector>(group + "/frequencies");
    const auto weights = store.read<double>(group + "/class_weights");
    Model model{name};
    for (std::size_t k = 0; k < weights.size(); ++k)
        model.classes.push_back({exchangeabilities.at(k), frequencies.at(k), weights[k]});
    model.frequency_mode = read_choice<FrequencyMode>(store, group + "/frequency_mode", kFrequencyModes);
    model.start_from_counts = store.flag(group + "/start_from_counts");
    model.classes_tied_to_rates = store.flag(group + "/classes_tied_to_rates");
    model.estimate_class_weights = store.flag(group + "/estimate_class_weights");
    model.estimate_exchangeabilities = store.flag(group + "/estimate_exchangeabilities");
    model.site_rates = read_rates(store, group);
    return model;
}

}  // namespace

Datasets tree_datasets(const std::string& group, const Tree& tree) {
    Tree bare = tree;
    std::ranges::fill(bare.length, 0);
    const std::size_t width = format_newick(bare).size() + kLengthWidth * tree.size();
    const Axes nodes{{"node", tree.parent.size()}};
    Datasets datasets{
        text_dataset(group + "/tree", {}, {format_newick(tree)}, "The tree in Newick", width),
        array_dataset(group + "/nodes/parent", nodes, tree.parent,
                      "Each node's parent, from 0, in postorder; -1 at the root"),
        array_dataset(group + "/nodes/length", nodes, tree.length,
                      "The branch above each node; NaN where there is none", "substitutions per site"),
        text_dataset(group + "/nodes/label", nodes, tree.label, "Each node's label, or nothing"),
        array_dataset(group + "/nodes/sequence", nodes, tree.sequence,
                      "A tip's row in the alignment, from 0; -1 inside")};
    if (!tree.support.empty()) {
        datasets.push_back(text_dataset(group + "/nodes/support", nodes, tree.support,
                                        "The support of the branch above each node, or nothing"));
    }
    return datasets;
}

Tree read_tree(const StoreReader& store, const std::string& group) {
    Tree tree{store.read<int>(group + "/nodes/parent"), store.read<double>(group + "/nodes/length"),
              store.texts(group + "/nodes/label"), store.read<int>(group + "/nodes/sequence")};
    if (store.has(group + "/nodes/support")) tree.support = store.texts(group + "/nodes/support");
    return tree;
}

Datasets partition_datasets(const std::string& group, const Partition& partition) {
    if (!partition.has_parts()) return model_datasets(group, partition.model());
    const std::vector<Block>& blocks = partition.blocks;
    const Axis parts{"part", blocks.size()};
    const auto is_fitted = [](const Block& block) { return static_cast<std::uint8_t>(block.estimate_speed); };
    Datasets datasets{
        text_dataset(group + "/linkage", {}, {linkage_name(partition.linkage)},
                     "How the parts' branch lengths are tied: equal, scaled or free"),
        array_dataset(group + "/part_of_column", {{"column", partition.block_by_column.size()}},
                      partition.block_by_column, "Each column's part, from 0"),
        text_dataset(group + "/parts/name", {parts}, vector_of(blocks, &Block::name), "Each part's name"),
        array_dataset(group + "/parts/model", {parts}, vector_of(blocks, &Block::model),
                      "Its model: a group under part_models"),
        array_dataset(group + "/parts/speed", {parts}, vector_of(blocks, &Block::speed),
                      "The factor on the tree's lengths"),
        array_dataset(group + "/parts/estimate_speed", {parts}, vector_of(blocks, is_fitted),
                      "1 if that is fitted")};
    if (!blocks.front().lengths.empty()) {
        std::vector<double> lengths;
        for (const Block& block : blocks) std::ranges::copy(block.lengths, std::back_inserter(lengths));
        datasets.push_back(array_dataset(group + "/parts/lengths",
                                         {parts, {"node", blocks.front().lengths.size()}}, lengths,
                                         "Its own branch above each node", "substitutions per site"));
    }
    for (std::size_t m = 0; m < partition.models.size(); ++m) {
        const std::string own = fmt::format("{}/part_models/{}", group, m);
        datasets.push_back(text_dataset(own + "/name", {}, {partition.models[m].name}, "The model as given"));
        append(datasets, model_datasets(own, partition.models[m]));
    }
    return datasets;
}

Partition read_partition(const StoreReader& store, const std::string& group, const std::string& name) {
    if (!store.has(group + "/linkage")) return read_model(store, group, name);
    Partition partition;
    partition.name = name;
    partition.linkage = read_choice<Linkage>(store, group + "/linkage", kLinkages);
    partition.block_by_column = store.read<int>(group + "/part_of_column");
    const std::vector<std::string> names = store.texts(group + "/parts/name");
    const auto models = store.read<int>(group + "/parts/model");
    const auto speeds = store.read<double>(group + "/parts/speed");
    const auto fitted = store.read<std::uint8_t>(group + "/parts/estimate_speed");
    const auto lengths = store.has(group + "/parts/lengths") ? store.read<double>(group + "/parts/lengths")
                                                             : std::vector<double>();
    for (std::size_t b = 0, nodes = lengths.size() / names.size(); b < names.size(); ++b) {
        const auto own = std::span(lengths).subspan(b * nodes, nodes);
        partition.blocks.push_back(
            {models.at(b), speeds.at(b), fitted.at(b) != 0, names[b], {own.begin(), own.end()}});
    }
    for (int m = 0; m <= std::ranges::max(models); ++m) {
        const std::string own = fmt::format("{}/part_models/{}", group, m);
        partition.models.push_back(read_model(store, own, store.text(own + "/name")));
    }
    return partition;
}

Datasets fit_datasets(const std::string& group, const Fit& fitted, int columns) {
    const Convergence& convergence = fitted.convergence;
    Datasets datasets{
        scalar_dataset(group + "/log_likelihood", fitted.log_likelihood,
                       "Maximum log-likelihood of all the data", "nats"),
        scalar_dataset(group + "/free_parameters", fitted.free_parameters, "k in AIC and BIC"),
        scalar_dataset(group + "/aic", aic(fitted), "-2 lnL + 2k"),
        scalar_dataset(group + "/bic", bic(fitted, columns), "-2 lnL + k ln(columns)"),
        flag_dataset(group + "/converged", convergence.converged, "1 if the optimiser converged"),
        scalar_dataset(group + "/iterations", convergence.iterations, "Iterations of the optimiser"),
        scalar_dataset(group + "/evaluations", convergence.evaluations, "Evaluations of the likelihood"),
        scalar_dataset(group + "/remaining_gain", convergence.remaining_gain,
                       "Estimated log-likelihood still to be had", "nats")};
    append(datasets, partition_datasets(group, fitted.partition));
    append(datasets, tree_datasets(group, fitted.tree));
    return datasets;
}

Datasets fit_placeholders(const std::string& group, const Problem& problem) {
    Fit blank{problem.tree, problem.partition};
    for (Model& model : blank.partition.models) {
        SiteRates& rates = model.site_rates;
        if (rates.kind != RateKind::free_rate) continue;
        rates.rates.resize(rates.categories);
        rates.weights.resize(rates.categories);
    }
    if (problem.partition.is_unlinked())
        for (Block& block : blank.partition.blocks) block.lengths = problem.tree.length;
    Datasets datasets = fit_datasets(group, blank, 1);
    for (Dataset& dataset : datasets) {
        const std::vector<double> unknown(
            dataset.type == ElementType::float64 ? dataset.bytes() / sizeof(double) : 0, kUnknown);
        dataset.values = array_dataset("", {}, unknown, "").values;
    }
    return datasets;
}

Fit read_fit(const StoreReader& store, const std::string& group, const std::string& name) {
    return {read_tree(store, group),
            read_partition(store, group, name),
            store.scalar<double>(group + "/log_likelihood"),
            store.scalar<int>(group + "/free_parameters"),
            {store.flag(group + "/converged"), store.scalar<int>(group + "/iterations"),
             store.scalar<int>(group + "/evaluations"), store.scalar<double>(group + "/remaining_gain")}};
}

}  // namespace esr::inline store
