#include "io/tables/weights_text.hpp"

#include <fmt/core.h>

#include <cmath>

#include "io/tables/words.hpp"

namespace esr::inline tables {

Section weights_section(const Summary& summary) {
    Section section{
        "weights",
        "Posterior samples",
        {"A cell is flagged where its importance weights cannot be trusted. A chain then runs with the "
         "cell blank, and the less favourable of the two predictions counts. The totals list these "
         "cells as unconverged."}};
    for (std::size_t index = 0; index < summary.models.size(); ++index) {
        const RunModel& model = summary.run.models[index];
        if (!model.posterior) continue;
        const FlagTally& flags = summary.models[index].flags;
        Table& table = section.table.row();
        table.put({"model", "model", "The model's label"}, model.label);
        table.put({"samples", "samples", "Those that are weighted, over all runs", 0},
                  model.posterior->samples);
        table.put({"runs", "runs", "The independent runs that drew them", 0}, model.posterior->runs);
        table.put({"runs_agreed", "runs agreed", "Whether they met the stopping rule: yes or no"},
                  model.posterior->runs_agreed ? "yes" : "no");
        table.put({"flagged", "flagged cells", "Done cells whose weights could not be trusted", 0},
                  flags.flagged);
        table.put({"lowered", "lowered", "Those that a chain with the cell blank predicted worse", 0},
                  flags.lowered);
        table.put({"lnp_shift", "LnP by that", "What those did to the true LnP", 1}, flags.lnp_shift);
    }
    return section;
}

std::string weights_sentences(const SampledModel& sampled) {
    return fmt::format(
        "Importance weights take the residue out of the posterior of {}. Not held out: the alignment "
        "itself{}.{}",
        sampled.fixed_topology ? "the lengths and the model" : "the topology, the lengths and the model",
        sampled.fixed_topology ? " and the tree's topology" : "",
        sampled.runs_agreed ? "" : " The runs never agreed, so these figures may flatter.");
}

std::string flags_sentence(const std::string& label, const FlagTally& flags) {
    if (flags.flagged == 0) return fmt::format("No cell of {} is flagged for its weights.", label);
    const std::string outcome = flags.lowered == 0 ? "none changed"
                                                   : fmt::format("that lowered {}, by {:.1f} in all",
                                                                 flags.lowered, std::abs(flags.lnp_shift));
    return fmt::format(
        "The weights of {} could not be trusted in {}. Each was predicted again by a chain that ran without "
        "it, and kept the less favourable log-probability: {}.",
        label, counted(flags.flagged, "cell"), outcome);
}

std::string posterior_basis(const Run& run, const std::vector<int>& ranked) {
    Texts all, moving, unsettled, keeping;
    bool has_fits = false;
    for (const int index : ranked) {
        const RunModel& model = run.models[index];
        const bool moves = model.posterior ? !model.posterior->fixed_topology : run.topology_refits;
        (moves ? moving : keeping).push_back(model.label);
        has_fits |= !model.posterior;
        if (!model.posterior) continue;
        all.push_back(model.label);
        if (!model.posterior->runs_agreed) unsettled.push_back(model.label);
    }
    std::string text = fmt::format(
        "This verdict is held out: the samples of {} were weighted to leave out the residue to be "
        "predicted{}.",
        listed(all), has_fits ? ", and any other model was refitted without it" : "");
    if (!moving.empty() && !keeping.empty()) {
        text += fmt::format(
            " But the contest is uneven: the topology is held out for {}, and not for {}. That favours the "
            "latter.{}",
            listed(moving), listed(keeping),
            has_fits && !run.topology_refits ? " A new run with --topology-refits evens it." : "");
    }
    if (!unsettled.empty()) {
        text += fmt::format(
            " The runs of {} never agreed, and samples that miss some trees flatter: run esr mcmc for "
            "longer.",
            listed(unsettled));
    }
    return text;
}

}  // namespace esr::inline tables
