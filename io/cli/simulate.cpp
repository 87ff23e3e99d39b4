#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "engine/core/stop.hpp"
#include "engine/reconstruct/presence.hpp"
#include "engine/studies/truth/recovery.hpp"
#include "io/cli/node_options.hpp"
#include "io/cli/output_files.hpp"
#include "io/cli/resources.hpp"
#include "io/cli/study.hpp"
#include "io/formats/fasta.hpp"
#include "io/formats/newick.hpp"
#include "io/store/analyses.hpp"

namespace esr {
namespace {

constexpr int kMostReplicates = 100'000;
constexpr double kMostResidues = 2e9;
constexpr int kDefaultColumns = 300;
constexpr int kStudyReplicates = 10;

using Results = std::vector<std::vector<Recovery>>;
using Numbers = std::vector<double>;

/// The tips have their own gaps, and each ancestor its most probable ones.
History family_gaps(const Alignment& alignment, const Tree& tree) {
    const Presence presence = infer_presence(alignment, tree);
    if (presence.validation.unconverged_fits > 0) note("warning: " + gap_sentence(presence.validation));
    History gaps(tree.size());
    for (int node = 0; node < tree.size(); ++node) {
        if (tree.is_tip(node)) {
            gaps[node] = alignment.rows[tree.sequence[node]];
        } else {
            for (const float chance : presence.probability[node]) gaps[node] += chance >= 0.5F ? 'A' : '-';
        }
    }
    return gaps;
}

template <class Value>
Numbers each(const std::vector<TruthScore>& scores, Value value) {
    Numbers values;
    for (const TruthScore& score : scores) values.push_back(std::invoke(value, score));
    return values;
}

/// One model's scores over the ancestors, or over the tips.
void add_totals(TableBuilder& table, const Tree& tree, const std::vector<Recovery>& replicates, bool tips) {
    std::vector<TruthScore> totals;
    Numbers slopes;
    Numbers lnp_slopes;
    for (const Recovery& replicate : replicates) {
        std::vector<TruthScore> nodes;
        TruthScore& total = totals.emplace_back();
        for (int node = 0; node < tree.size(); ++node) {
            if (tree.is_tip(node) == tips) total += nodes.emplace_back(replicate.nodes[node]);
        }
        slopes.push_back(least_squares(each(nodes, &TruthScore::average_probability),
                                       each(nodes, &TruthScore::fraction_correct))
                             .slope);
        lnp_slopes.push_back(
            least_squares(each(nodes, &TruthScore::expected_lnp), each(nodes, &TruthScore::true_lnp)).slope);
    }
    const auto excess = [](const TruthScore& s) { return s.average_probability() - s.fraction_correct(); };
    table.estimate("fraction_correct", "correct", each(totals, &TruthScore::fraction_correct));
    table.number("average_probability", "avg. prob.",
                 mean_of(each(totals, &TruthScore::average_probability)));
    table.estimate("overconfidence", "overconfidence", each(totals, excess));
    table.number("smp_lnp", "SMP LnP", mean_of(each(totals, &TruthScore::smp_lnp)), 1);
    table.number("true_lnp", "true LnP", mean_of(each(totals, &TruthScore::true_lnp)), 1);
    table.number("expected_lnp", "eLnP", mean_of(each(totals, &TruthScore::expected_lnp)), 1);
    table.estimate("slope", "", slopes);
    table.estimate("lnp_slope", "", lnp_slopes);
}

void add_node(TableBuilder& table, const Tree& tree, int node, const std::string& model,
              const std::vector<Recovery>& replicates) {
    std::vector<TruthScore> scores(replicates.size());
    std::ranges::transform(replicates, scores.begin(), [&](const Recovery& r) { return r.nodes[node]; });
    const Numbers mistakes = each(scores, &TruthScore::mistakes);
    table.text("node", "node", tree.label[node]);
    table.text("kind", "", tree.is_tip(node) ? "tip" : "ancestor");
    table.text("model", "model", model);
    table.number("residues", "residues", scores.front().residues, 0);
    table.estimate("mistakes", "mistakes", mistakes, 1);
    table.number("fewest_mistakes", "fewest", std::ranges::min(mistakes), 0);
    table.number("most_mistakes", "most", std::ranges::max(mistakes), 0);
    table.number("expected_mistakes", "the model expects",
                 mean_of(each(scores, &TruthScore::expected_mistakes)), 1);
    table.number("fraction_correct", "", mean_of(each(scores, &TruthScore::fraction_correct)));
    table.number("average_probability", "", mean_of(each(scores, &TruthScore::average_probability)));
    table.number("true_lnp", "", mean_of(each(scores, &TruthScore::true_lnp)));
    table.number("expected_lnp", "", mean_of(each(scores, &TruthScore::expected_lnp)));
}

std::vector<Section> recovery_sections(const RecoveryStudy& study, const Results& results,
                                       const std::vector<int>& chosen, const std::string& root) {
    const Simulation& truth = study.simulation;
    const Tree& tree = truth.tree;
    TableBuilder figures, ancestors, tips, picked, nodes, calibration, tip_calibration;
    int unconverged = 0;
    for (std::size_t model = 0; model < results.size(); ++model) {
        const std::string& name = study.models[model].name;
        for (TableBuilder* table : {&ancestors, &tips}) {
            table->text("model", "model", name);
            add_totals(*table, tree, results[model], table == &tips);
        }
        for (int node = tree.root(); node >= 0; --node) add_node(nodes, tree, node, name, results[model]);
        BinnedScores ancestor_bins;
        BinnedScores tip_bins;
        for (const Recovery& replicate : results[model]) {
            unconverged += replicate.converged ? 0 : 1;
            for (std::size_t bin = 0; bin < tip_bins.size(); ++bin) {
                ancestor_bins[bin] += replicate.ancestor_bins[bin];
                tip_bins[bin] += replicate.tip_bins[bin];
            }
        }
        calibration.calibration(name, ancestor_bins);
        tip_calibration.calibration(name, tip_bins);
    }
    for (const int node : chosen) {
        for (std::size_t model = 0; model < results.size(); ++model)
            add_node(picked, tree, node, study.models[model].name, results[model]);
    }
    figures.number("replicates", "", results.front().size(), 0);
    figures.number("columns", "", truth.columns, 0);
    figures.number("unconverged_fits", "", unconverged, 0);
    std::vector<std::string> setting{
        fmt::format("{} replicates of {} columns under {}{}, with seed {}.", results.front().size(),
                    truth.columns, truth.model.name, truth.gaps.empty() ? "" : " and the family's gaps",
                    truth.seed),
        "Each model was refitted on the true topology. Figures are means over replicates, ± a 95% interval.",
        root};
    if (unconverged > 0) setting.push_back(fmt::format("Warning: {} fits did not converge.", unconverged));
    return {{kFiguresSection, "", {}, figures.fields},
            {"setting", "Simulation", setting},
            {"ancestors",
             "Ancestors against the truth",
             {"Overconfidence is the SMP residues' average probability less the share that is correct."},
             ancestors.fields},
            {"tips", "Tips, each reconstructed from the others", {}, tips.fields},
            {"chosen",
             "Mistakes in the SMP sequence",
             {"Real proteins follow no model exactly, so these may be too few."},
             picked.fields},
            {"nodes", "", {}, nodes.fields},
            {"calibration", "", {}, calibration.fields},
            {"tip_calibration", "", {}, tip_calibration.fields}};
}

class SimulateCommand : public Command {
public:
    void declare(Options& options) override {
        process_.declare(options,
                         "The model with its values, such as LG+G4{0.5}; with a store, which of its fits");
        options.push_back({"--length", &columns_, "N", "Columns (default: the store's, or 300)"});
        options.push_back({"--no-gaps", &no_gaps_, "", "Leave out the gaps of the store's family"});
        options.push_back(
            {"--replicates", &replicates_, "N", "How many families (default: 1, or 10 with --refit)"});
        options.push_back({"--seed", &seed_, "N", "Replicate k depends only on this and on k"});
        options.push_back(
            {"--refit", &refits_, "MODEL",
             "Fit this model to each replicate, and score it against the truth; may be repeated"});
        options.push_back({"--fixed-branches", &fixed_branches_, "", "Refit with the true branch lengths"});
        nodes_.declare(options, "Show the mistakes at these nodes (default: the root)");
        output_.declare(
            options, "simulate",
            "A prefix for .fasta, .ancestors.fasta and .treefile; with --refit, the study's store", "PREFIX");
        run_.declare(options);
    }

    void run(Executor& executor) override {
        run_.apply(executor);
        const int replicates = replicates_.value_or(refits_.empty() ? 1 : kStudyReplicates);
        check_options(replicates);
        const ProcessOptions::Process process = process_.read();
        nodes_.check(process.alignment, process.tree);
        const Simulation simulation = plan(process);
        if (refits_.empty()) {
            write_families(simulation, replicates);
        } else {
            study(executor, simulation, process.alignment, replicates);
        }
    }

private:
    void check_options(int replicates) const {
        require_range("--replicates", replicates, 1, kMostReplicates);
        if (columns_) require_range("--length", *columns_, 1, kMaxColumns);
        if (columns_ && !process_.store.empty() && !no_gaps_)
            throw InputError("the family's gaps fix its length: --length needs --no-gaps");
        if (!refits_.empty()) return;
        if (output_.json || fixed_branches_ || !nodes_.names.empty() || !nodes_.clades.empty())
            throw InputError("--json, --fixed-branches, --node and --mrca need --refit");
        check_prefix(output_.path);
    }

    [[nodiscard]] Simulation plan(const ProcessOptions::Process& process) const {
        const bool mimic = !process_.store.empty();
        Simulation simulation{nodes_.rooted(process.alignment, process.tree),
                              process.model,
                              columns_.value_or(mimic ? process.alignment.columns() : kDefaultColumns),
                              {},
                              seed_};
        if (static_cast<double>(simulation.columns) * simulation.tree.size() > kMostResidues)
            throw InputError("the nodes times the columns may be at most 2,000,000,000");
        if (mimic && !no_gaps_) simulation.gaps = family_gaps(process.alignment, simulation.tree);
        return simulation;
    }

    void write_families(const Simulation& simulation, int replicates) const {
        const Tree& tree = simulation.tree;
        const auto stem = [&](int replicate) {
            return replicates == 1 ? output_.path : fmt::format("{}.{}", output_.path, replicate + 1);
        };
        OutputSet set{output_.path};
        for (int replicate = 0; replicate < replicates; ++replicate)
            set.paths.insert(set.paths.end(),
                             {stem(replicate) + ".fasta", stem(replicate) + ".ancestors.fasta"});
        set.paths.push_back(output_.path + ".treefile");
        OutputFiles files(output_.rule, std::move(set));
        for (int replicate = 0; replicate < replicates; ++replicate) {
            const std::string tips = stem(replicate) + ".fasta";
            const std::string inner = stem(replicate) + ".ancestors.fasta";
            throw_if_stopped();
            const History history = simulate_replicate(simulation, replicate);
            Alignment ancestors;
            for (int node = tree.root(); node >= 0; --node) {
                if (tree.is_tip(node)) continue;
                ancestors.names.push_back(tree.label[node]);
                ancestors.rows.push_back(history[node]);
            }
            files.open(tips) << format_fasta(tip_alignment(tree, history));
            files.open(inner) << format_fasta(ancestors);
            files.close(tips);
            files.close(inner);
        }
        files.open(output_.path + ".treefile") << format_newick(tree) << '\n';
        files.commit();
        note(fmt::format("wrote {0}.fasta, {0}.ancestors.fasta{1} and {2}.treefile", stem(0),
                         replicates == 1 ? "" : ", the same for each other replicate,", output_.path));
    }

    void study(Executor& executor, const Simulation& simulation, const Alignment& names, int replicates) {
        const Tree& tree = simulation.tree;
        if (names.sequences() < 2) throw InputError("--refit needs a tree of two tips or more");
        RecoveryStudy study{simulation, {}, fixed_branches_};
        if (process_.store.empty())
            output_.keep_stored_reading(study.simulation.model, process_.model_options());
        const ModelOptions options{false, process_.definitions_path};
        const Alignment example = tip_alignment(tree, simulate_replicate(simulation, 0));
        for (const std::string& text : refits_) {
            if (std::ranges::count(study.models, text, &Model::name) > 0) continue;
            study.models.push_back(read_model(text, options).model);
            output_.keep_stored_reading(study.models.back(), options);
            plan_memory(executor, {{example, tree, study.models.back(), fixed_branches_}},
                        200.0 * tree.size() * replicates * refits_.size());
        }
        std::vector<int> chosen = nodes_.chosen(names, tree);
        if (chosen.empty()) chosen.push_back(tree.root());
        output_.begin(fmt::format("{} columns under {}, seed {}, refits of {}", simulation.columns,
                                  simulation.model.name, seed_, fmt::join(refits_, " ")),
                      study_context(study));
        const Results results = run_recovery(executor, study, replicates, output_.runner("fits"));
        output_.finish(recovery_sections(study, results, chosen, nodes_.describe_root(tree, true)));
    }

    ProcessOptions process_;
    NodeOptions nodes_;
    StudyOutput output_;
    RunOptions run_;
    std::optional<int> columns_;
    std::optional<int> replicates_;
    std::uint64_t seed_ = 1;
    std::vector<std::string> refits_;
    bool no_gaps_ = false;
    bool fixed_branches_ = false;
};

}  // namespace

std::unique_ptr<Command> simulate_command() { return std::make_unique<SimulateCommand>(); }

}  // namespace esr
