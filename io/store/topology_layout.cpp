#include "io/store/topology_layout.hpp"

#include <cmath>

#include "io/store/analyses.hpp"
#include "io/store/task_rows.hpp"

namespace esr {
namespace {

struct Tally {
    std::string label;
    double contested = 0, searched = 0, moved = 0;
    double topology_shift = 0, refit_shift = 0;
};

/// Site-wise less sequence-wise, over all the sequences. NaN until both are whole.
double lnp_gap(const ModelSummary& model) {
    const auto total = [&](Scheme scheme) -> double {
        const SchemeSummary* found = find_scheme(model, scheme);
        return found == nullptr || found->partial ? NAN : find_statistic(found->statistics, "true_lnp").total;
    };
    return total(Scheme::site) - total(Scheme::sequence);
}

Tally tally_of(const Summary& summary, std::size_t model, const StoreReader& store) {
    Tally tally{summary.run.models[model].label};
    const std::string marks = study_group(topology_study(tally.label)) + "/done";
    if (store.has(marks)) tally.contested = static_cast<double>(store.shape(marks).at(0));
    const double sequences = summary.run.alignment.sequences();
    for (const TopologyFold& fold : read_topology_folds(store, tally.label)) {
        ++tally.searched;
        tally.moved += fold.distance > 0 ? 1 : 0;
        tally.topology_shift += fold.shift / sequences;
    }
    tally.refit_shift = lnp_gap(summary.models[model]) / sequences - tally.topology_shift;
    return tally;
}

}  // namespace

std::string topology_study(const std::string& label) { return "topology/" + label; }

std::vector<TopologyFold> read_topology_folds(const StoreReader& store, const std::string& label) {
    std::vector<TopologyFold> folds;
    if (!store.has(study_group(topology_study(label)))) return folds;
    for (const Numbers& row : read_task_rows(store, topology_study(label)))
        if (!row.empty()) folds.push_back(row_fold(row));
    return folds;
}

Section topology_section(const Summary& summary, const StoreReader& store) {
    std::vector<Tally> tallies(summary.models.size());
    for (std::size_t model = 0; model < tallies.size(); ++model)
        tallies[model] = tally_of(summary, model, store);
    return {
        "topology",
        "Topology refits",
        {"The last two columns split a sequence's true LnP under site, less that under sequence, into what "
         "moving the tree did and what refitting the lengths and the model did."},
        {field_of({"model", "model", "The model's label"}, tallies, &Tally::label),
         field_of({"contested", "contested folds", "Folds in which a rival tree may overtake", {}, 0},
                  tallies, &Tally::contested),
         field_of({"searched", "searched", "Those that have been searched", {}, 0}, tallies,
                  &Tally::searched),
         field_of({"moved", "moved the tree", "Those that took another topology", {}, 0}, tallies,
                  &Tally::moved),
         field_of({"lnp_shift",
                   "LnP by topology",
                   "Their change in ln p(true residue), over the number of sequences",
                   {},
                   3},
                  tallies, &Tally::topology_shift),
         field_of({"refit_lnp_shift",
                   "by lengths and model",
                   "The rest of site less sequence, likewise; NaN until both schemes are whole",
                   {},
                   3},
                  tallies, &Tally::refit_shift)}};
}

}  // namespace esr
