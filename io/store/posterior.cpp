#include "io/store/posterior.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/core/error.hpp"
#include "io/store/findings.hpp"
#include "io/store/fit_layout.hpp"
#include "io/store/run.hpp"

namespace esr::inline store {
namespace {

const std::string kGroup = "/posterior";
const std::string kOutcome = "/outcome";
/// In the order of `LengthPrior::Kind`.
constexpr std::array<std::string_view, 3> kLengthPriors{"compound_dirichlet", "uniform", "exponential"};

bool has_posterior(const StoreReader& store) {
    return is_study_store(store) && read_study_header(store).study == "mcmc";
}

Datasets posterior_datasets(const Posterior& posterior, const ChainSettings& settings) {
    const std::string prior(kLengthPriors.at(static_cast<std::size_t>(posterior.length_prior.kind)));
    Datasets datasets{
        text_dataset(kGroup + "/model_name", {}, {posterior.partition.name}, "The model as given", 1),
        text_dataset(kGroup + "/length_prior", {}, {prior}, "compound_dirichlet, uniform or exponential"),
        scalar_dataset(kGroup + "/length_prior_value", posterior.length_prior.value,
                       "The exponential's rate, or the uniform's upper end"),
        text_dataset(kGroup + "/seed", {}, {std::to_string(settings.seed)}, "In decimal"),
        scalar_dataset(kGroup + "/runs", settings.runs, "Independent runs"),
        scalar_dataset(kGroup + "/chains", settings.chains, "Chains in each run"),
        scalar_dataset(kGroup + "/heat", settings.heat,
                       "Chain k, from 0, has the likelihood to the power 1 / (1 + k heat)"),
        scalar_dataset(kGroup + "/sample_every", settings.sample_every, "From one sample to the next",
                       "generations")};
    const auto add_names = [&](const std::string& name, const std::vector<std::string>& names,
                               const char* description) {
        if (!names.empty())
            datasets.push_back(text_dataset(kGroup + "/" + name, {{name, names.size()}}, names, description));
    };
    add_names("values", vector_of(sampled_values(posterior), &SampledValue::name),
              "The names of the model's values in a sample");
    add_names("matrices", posterior.matrices, "The matrices that are averaged over");
    append(datasets, partition_datasets(kGroup + "/model", posterior.partition));
    if (posterior.tree.size() > 0) append(datasets, tree_datasets(kGroup + "/topology", posterior.tree));
    return datasets;
}

StoredPosterior read_inputs(const StoreReader& store) {
    if (!store.has_record(kGroup)) store.fail_damaged(kGroup + " is missing or damaged");
    StoredPosterior stored;
    Posterior& posterior = stored.posterior;
    posterior.alignment = read_stored_alignment(store);
    posterior.partition = read_partition(store, kGroup + "/model", store.text(kGroup + "/model_name"));
    if (store.has(kGroup + "/topology/tree")) posterior.tree = read_tree(store, kGroup + "/topology");
    const auto kind =
        std::ranges::find(kLengthPriors, store.text(kGroup + "/length_prior")) - kLengthPriors.begin();
    if (kind == std::ssize(kLengthPriors)) store.fail_damaged(kGroup + "/length_prior has an unknown value");
    posterior.length_prior = {static_cast<LengthPrior::Kind>(kind),
                              store.scalar<double>(kGroup + "/length_prior_value")};
    if (store.has(kGroup + "/matrices")) posterior.matrices = store.texts(kGroup + "/matrices");
    stored.settings = {std::stoull(store.text(kGroup + "/seed")), store.scalar<int>(kGroup + "/runs"),
                       store.scalar<int>(kGroup + "/chains"), store.scalar<double>(kGroup + "/heat"),
                       store.scalar<int>(kGroup + "/sample_every")};
    return stored;
}

}  // namespace

bool is_posterior_store(const std::string& path) {
    try {
        return is_hdf5_file(path) && has_posterior(StoreReader(path));
    } catch (const InputError&) {
        return false;
    }
}

StoredPosterior read_posterior(const std::string& path, int most_samples) {
    const StoreReader store(path);
    if (!has_posterior(store)) throw InputError(path + ": this is not a store of esr mcmc");
    if (!store.has_record(kOutcome)) {
        throw InputError(fmt::format("{}: the sampling has not ended; this goes on with it: {}", path,
                                     store.attribute("/", "command_line")));
    }
    StoredPosterior stored = read_inputs(store);
    const int first = store.scalar<int>(kOutcome + "/first_sample");
    const int end = store.scalar<int>(kOutcome + "/samples");
    stored.converged = store.flag(kOutcome + "/converged");
    stored.thinning = (end - first - 1) / std::max(1, most_samples) + 1;

    const RowFormat<Sample> format = sample_format(stored.posterior);
    const std::vector<std::vector<double>> rows = read_task_rows(store, kSamplesStudy);
    const std::size_t runs = stored.settings.runs, width = format.write({}).size();
    std::uint32_t sum = 0;
    stored.samples.resize(runs);
    for (std::size_t sample = first; sample < end; sample += stored.thinning) {
        for (std::size_t run = 0, row = sample * runs; run < runs; ++run, ++row) {
            if (row >= rows.size() || rows[row].size() != width)
                store.fail_damaged("a sample is damaged; the command that made the store draws it again");
            RowCursor cursor(rows[row]);
            format.members(cursor, stored.samples[run].emplace_back());
            sum = checksum(rows[row].data(), width * sizeof(double), sum);
        }
    }
    stored.fingerprint = fmt::format("{:08x}{:08x}{:08x}", store.scalar<std::uint32_t>("/alignment/checksum"),
                                     store.scalar<std::uint32_t>(kGroup + "/checksum"), sum);
    return stored;
}

RowFormat<Sample> sample_format(const Posterior& posterior) {
    const Partition& partition = posterior.partition;
    return {
        "For each sample and, within it, each run: the log-likelihood; the log prior; the values that "
        "/posterior/values names; for the nodes in postorder, their parents, their sequences and their "
        "lengths; and under free linkage each part's own lengths",
        [nodes = 2 * posterior.alignment.sequences() - 2, values = sampled_values(posterior).size(),
         parts = partition.is_unlinked() ? partition.blocks.size() : 0](RowCursor& row, Sample& sample) {
            Tree& tree = sample.tree;
            tree.parent.resize(nodes);
            tree.sequence.resize(nodes);
            tree.length.resize(nodes);
            tree.label.resize(nodes);
            sample.values.resize(values);
            sample.part_lengths.resize(parts, std::vector<double>(nodes));
            row(sample.log_likelihood, sample.log_prior, sample.values, tree.parent, tree.sequence,
                tree.length, sample.part_lengths);
        }};
}

RowFormat<std::vector<ChainState>> chains_format(int chains, std::size_t state_width) {
    return {"The state of every chain after each round; private to the program",
            [=](RowCursor& row, std::vector<ChainState>& states) {
                states.resize(chains, ChainState(state_width));
                row(states);
            }};
}

void write_posterior(StoreWriter& store, const Posterior& posterior, const ChainSettings& settings) {
    if (store.reader()->has_record("/alignment") && store.reader()->has_record(kGroup)) return;
    Restructuring change{{"/alignment", kGroup}};
    add_record(change.add, "/alignment", alignment_datasets(posterior.alignment));
    add_record(change.add, kGroup, posterior_datasets(posterior, settings));
    store.restructure(change);
}

void write_outcome(StoreWriter& store, SampleRange used, bool converged) {
    store.fill(kOutcome,
               {scalar_dataset(kOutcome + "/first_sample", used.first, "The first after the burn-in, from 0"),
                scalar_dataset(kOutcome + "/samples", used.end, "Of each run, with the burn-in"),
                flag_dataset(kOutcome + "/converged", converged, "1 if the runs met the stopping rule")});
}

}  // namespace esr::inline store
