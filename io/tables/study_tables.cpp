#include "io/tables/study_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "engine/analysis/descriptive.hpp"
#include "io/formats/model/model_string.hpp"
#include "io/formats/text.hpp"
#include "io/formats/tree/newick.hpp"
#include "io/tables/ancestor_tables.hpp"
#include "models/vectors.hpp"

namespace esr::inline tables {
namespace {

using Scores = std::vector<std::vector<AncestorStability>>;

/// The bins that hold residues, for the report's plot.
void add_bins(Table& table, const std::string& series, const BinnedScores& bins) {
    for (const TruthScore& bin : bins) {
        if (bin.residues == 0) continue;
        table.row().text("series", "", series);
        table.number("residues", "", bin.residues, 0);
        table.number("average_probability", "", bin.average_probability());
        table.number("fraction_correct", "", bin.fraction_correct());
    }
}

template <class Value>
double average(const std::vector<TruthScore>& scores, Value value) {
    return mean_of(vector_of(scores, value));
}

/// One model's scores over the ancestors, or over the tips.
void add_totals(Table& table, const Tree& tree, const std::vector<Recovery>& replicates, bool tips) {
    std::vector<TruthScore> totals;
    Numbers slopes;
    Numbers lnp_slopes;
    for (const Recovery& replicate : replicates) {
        std::vector<TruthScore> nodes;
        TruthScore& total = totals.emplace_back();
        for (int node = 0; node < tree.size(); ++node) {
            if (tree.is_tip(node) == tips) total += nodes.emplace_back(replicate.nodes[node]);
        }
        const auto slope = [&](auto x, auto y) {
            return least_squares(vector_of(nodes, x), vector_of(nodes, y)).slope;
        };
        slopes.push_back(slope(&TruthScore::average_probability, &TruthScore::fraction_correct));
        lnp_slopes.push_back(slope(&TruthScore::expected_lnp, &TruthScore::true_lnp));
    }
    const auto excess = [](const TruthScore& s) { return s.average_probability() - s.fraction_correct(); };
    table.estimate("fraction_correct", "correct", vector_of(totals, &TruthScore::fraction_correct));
    table.mean("average_probability", "avg. prob.", vector_of(totals, &TruthScore::average_probability));
    table.estimate("overconfidence", "overconfidence", vector_of(totals, excess));
    table.mean("smp_lnp", "SMP LnP", vector_of(totals, &TruthScore::smp_lnp), 1);
    table.mean("true_lnp", "true LnP", vector_of(totals, &TruthScore::true_lnp), 1);
    table.mean("expected_lnp", "eLnP", vector_of(totals, &TruthScore::expected_lnp), 1);
    table.estimate("slope", "", slopes);
    table.estimate("lnp_slope", "", lnp_slopes);
}

void add_node(Table& table, const Tree& tree, int node, const std::string& model,
              const std::vector<Recovery>& replicates) {
    const auto scores = vector_of(replicates, [&](const Recovery& r) { return r.nodes[node]; });
    const Numbers mistakes = vector_of(scores, &TruthScore::mistakes);
    table.row().text("node", "node", tree.label[node]);
    table.text("kind", "", tree.is_tip(node) ? "tip" : "ancestor");
    table.text("model", "model", model);
    table.number("residues", "residues", scores.front().residues, 0);
    table.estimate("mistakes", "mistakes", mistakes, 1);
    table.number("fewest_mistakes", "fewest", std::ranges::min(mistakes), 0);
    table.number("most_mistakes", "most", std::ranges::max(mistakes), 0);
    table.number("expected_mistakes", "the model expects", average(scores, &TruthScore::expected_mistakes),
                 1);
    table.mean("fraction_correct", "", vector_of(scores, &TruthScore::fraction_correct));
    table.number("average_probability", "", average(scores, &TruthScore::average_probability));
    table.mean("true_lnp", "", vector_of(scores, &TruthScore::true_lnp));
    table.number("expected_lnp", "", average(scores, &TruthScore::expected_lnp));
}

void add_accuracy(Table& table, const Accuracy& accuracy) {
    constexpr std::array kBases{"exact", "bounded", "simulated"};
    table.number("accuracy", "accuracy", accuracy.value, 6);
    table.number("low", "low", accuracy.low, 6);
    table.number("high", "high", accuracy.high, 6);
    table.text("basis", "basis", kBases[static_cast<std::size_t>(accuracy.basis)]);
}

/// One row for a method over some ancestors. Replicates are independent and their ancestors are not, so the
/// intervals are over the replicates' means.
void add_method(Table& table, const Scores& scores, std::size_t method, std::size_t first,
                std::size_t count) {
    const auto by_replicate = [&](double StabilityScore::*value, double sign) {
        Numbers means;
        for (const auto& ancestors : scores) {
            double sum = 0;
            for (const AncestorStability& ancestor : std::span(ancestors).subspan(first, count))
                sum += ancestor.methods[method].*value;
            means.push_back(sign * sum / count);
        }
        return means;
    };
    table.text("method", "method", std::string(kStabilityMethods[method]));
    table.estimate("accuracy", "accuracy", by_replicate(&StabilityScore::accuracy, 1));
    table.estimate("overestimate", "too stable by", by_replicate(&StabilityScore::error, -1), 3);
    table.estimate("absolute_error", "absolute error", by_replicate(&StabilityScore::absolute_error, 1), 3);
}

/// `esr asr` names the samples of NODE as NODE_sample1, NODE_sample2 and so on. Empty for other names.
std::string sampled_node(const std::string& name) {
    constexpr std::string_view kMark = "_sample";
    const std::size_t at = name.rfind(kMark);
    return at != std::string::npos && to_count(name.substr(at + kMark.size())) ? name.substr(0, at) : "";
}

void add_selections(Sections& sections, const AccuracyResults& results) {
    Table curve;
    for (const auto& [method, direction, selection] : results.selections) {
        for (std::size_t k = 0; k < selection.tips.size(); ++k) {
            curve.row().text("method", "method", method_name(method));
            curve.text("search", "search", direction_name(direction));
            curve.number("k", "k", k + 1, 0);
            curve.text("tip", "adds", results.problem.tree.label[selection.tips[k]]);
            add_accuracy(curve, selection.curve[k]);
        }
    }
    const auto& sizes = std::get<Numbers>(std::ranges::find(curve.fields, "k", &Field::name)->values);
    const Table chosen = curve.where([&](std::size_t row) { return sizes[row] <= results.chosen_tips; });
    const std::string title =
        fmt::format("The {} tips that best recover it, by greedy search", results.chosen_tips);
    sections.push_back({"selection", title, {"Each accuracy is that of the search's first k tips."}, chosen});
    sections.push_back({"curve", "", {}, curve});
}

}  // namespace

Findings findings_of(const RecoveryResults& results) {
    const auto& [study, chosen, rooting, by_model] = results;
    const Simulation& truth = study.simulation;
    const Tree& tree = truth.tree;
    Table figures, ancestors, tips, picked, nodes, calibration, tip_calibration;
    int unconverged = 0;
    for (std::size_t model = 0; model < by_model.size(); ++model) {
        const std::string& name = study.models[model].name;
        for (Table* table : {&ancestors, &tips}) {
            table->row().text("model", "model", name);
            add_totals(*table, tree, by_model[model], table == &tips);
        }
        for (int node = tree.root(); node >= 0; --node) add_node(nodes, tree, node, name, by_model[model]);
        BinnedScores ancestor_bins;
        BinnedScores tip_bins;
        for (const Recovery& replicate : by_model[model]) {
            unconverged += replicate.converged ? 0 : 1;
            for (std::size_t bin = 0; bin < tip_bins.size(); ++bin) {
                ancestor_bins[bin] += replicate.ancestor_bins[bin];
                tip_bins[bin] += replicate.tip_bins[bin];
            }
        }
        add_bins(calibration, name, ancestor_bins);
        add_bins(tip_calibration, name, tip_bins);
    }
    for (const int node : chosen) {
        for (std::size_t model = 0; model < by_model.size(); ++model)
            add_node(picked, tree, node, study.models[model].name, by_model[model]);
    }
    figures.row().number("replicates", "", by_model.front().size(), 0);
    figures.number("columns", "", truth.columns, 0);
    figures.number("unconverged_fits", "", unconverged, 0);
    Texts setting{
        fmt::format("{} replicates of {} columns under {}{}{}, with seed {}.", by_model.front().size(),
                    truth.columns, truth.partition.name,
                    truth.profiles.empty() ? "" : ", a profile for each column",
                    truth.gaps.empty() ? "" : " and the family's gaps", truth.seed),
        "Each model was refitted on the true topology. Figures are means over replicates, ± a 95% interval.",
        describe_root(tree, rooting, true)};
    if (unconverged > 0) setting.push_back(fmt::format("Warning: {} fits did not converge.", unconverged));
    const Texts definition{
        "Overconfidence is the SMP residues' average probability less the share that is correct."};
    const Texts caveat{"Real proteins follow no model exactly, so these may be too few."};
    return {"simulate",
            {{kFiguresSection, "", {}, figures},
             {"setting", "Simulation", setting},
             {"ancestors", "Ancestors against the truth", definition, ancestors},
             {"tips", "Tips, each reconstructed from the others", {}, tips},
             {"chosen", "Mistakes in the SMP sequence", caveat, picked},
             {"nodes", "", {}, nodes},
             {"calibration", "", {}, calibration},
             {"tip_calibration", "", {}, tip_calibration}}};
}

Findings findings_of(const KnownResults& results) {
    const auto& [fitted, known, samples, fixed_branches] = results;
    Table nodes, methods, figures, calibration;
    KnownAncestor total;
    for (const KnownAncestor& ancestor : known.nodes) {
        nodes.row().text("node", "node", fitted.tree.label[ancestor.node]);
        nodes.number("residues", "residues", ancestor.marginal.residues, 0);
        nodes.number("marginal", "marginal", ancestor.marginal.mistakes(), 0);
        nodes.number("expected_mistakes", "expected", ancestor.marginal.expected_mistakes(), 1);
        nodes.number("joint", "joint", ancestor.joint, 0);
        nodes.number("parsimony", "parsimony", ancestor.parsimony, 0);
        nodes.number("sampled", "sampled", ancestor.sampled, 1);
        nodes.number("best_sample", "best sample", ancestor.best_sample, 0);
        nodes.number("true_lnp", "true LnP", ancestor.marginal.true_lnp, 1);
        nodes.number("expected_lnp", "eLnP", ancestor.marginal.expected_lnp, 1);
        total.marginal += ancestor.marginal;
        total.joint += ancestor.joint;
        total.parsimony += ancestor.parsimony;
        total.sampled += ancestor.sampled;
    }
    const TruthScore& marginal = total.marginal;
    for (const auto& [name, mistakes] : {std::pair{"marginal", marginal.mistakes()},
                                         {"joint", total.joint},
                                         {"parsimony", total.parsimony},
                                         {"sampled", total.sampled}}) {
        methods.row().text("method", "method", name);
        methods.number("mistakes", "mistakes", mistakes, 1);
        methods.number("fraction_correct", "correct", 1 - ratio_or_undefined(mistakes, marginal.residues));
    }
    figures.row().number("log_likelihood", "", fitted.log_likelihood);
    figures.number("residues", "", marginal.residues, 0);
    figures.number("expected_mistakes", "", marginal.expected_mistakes());
    add_bins(calibration, fitted.model().name, known.bins);
    Texts text{
        fmt::format("{} residues in {} ancestors, under {} (log-likelihood {:.4f}).", marginal.residues,
                    known.nodes.size(), fitted.model().name, fitted.log_likelihood),
        fmt::format(
            "The marginal reconstruction expects {:.1f} mistakes. Sampled is the mean of {} sequences.",
            marginal.expected_mistakes(), samples)};
    if (known.unproven_joint_columns > 0) {
        text.push_back(
            fmt::format("The joint search gave up in {} columns, which keep the best history found.",
                        known.unproven_joint_columns));
    }
    Texts root;
    if (std::ranges::count(fitted.tree.parent, fitted.tree.root()) == 2)
        root.push_back(describe_root(fitted.tree, Rooting::given, fixed_branches));
    return {"known",
            {{kFiguresSection, "", {}, figures},
             {"nodes", "Mistakes at each known ancestor", root, nodes},
             {"methods", "All known ancestors", text, methods},
             {"calibration", "", {}, calibration}}};
}

Findings findings_of(const AccuracyResults& results) {
    const AccuracyProblem& problem = results.problem;
    const std::string& node = problem.tree.label[problem.node];
    const std::size_t tips = visible_tips(problem).size();
    Table figures, table;
    figures.row().text("node", "", node).number("tips", "", tips, 0);
    for (const auto& [method, accuracy] : results.methods) {
        figures.number(method_name(method), "", accuracy.value);
        add_accuracy(table.row().text("method", "method", method_name(method)), accuracy);
    }
    Texts text{fmt::format("At {}, from {} tips, under {}.", node, tips, results.model)};
    if (problem.node == problem.tree.root())
        text.push_back(describe_root(problem.tree, results.rooting, true));
    text.push_back(
        problem.two_states
            ? "A bounded accuracy is sure to lie between low and high."
            : fmt::format("A simulated accuracy is an estimate from {} sites, with a 95% interval.",
                          problem.sites));
    Sections sections{{kFiguresSection, "", {}, figures},
                      {"methods", "The probability of recovering the state", text, table}};
    if (!results.selections.empty()) add_selections(sections, results);
    return {"accuracy", sections};
}

Findings findings_of(const StabilityResults& results) {
    const auto& [study, families, fitted, scores] = results;
    Table figures, methods, nodes, replicates;
    const std::size_t ancestors = scores.front().size();
    for (std::size_t method = 0; method < kStabilityMethods.size(); ++method) {
        add_method(methods.row(), scores, method, 0, ancestors);
        for (std::size_t index = 0; index < ancestors; ++index) {
            nodes.row().text("node", "node", study.tree.label[scores.front()[index].node]);
            add_method(nodes, scores, method, index, 1);
        }
    }
    Numbers true_means;
    for (const auto& replicate : scores) {
        double sum = 0;
        for (const AncestorStability& ancestor : replicate) sum += ancestor.true_free_energy;
        true_means.push_back(sum / ancestors);
    }
    for (const EvolvedFamily& family : families) {
        replicates.row().number("replicate", "", family.replicate + 1, 0);
        replicates.number("fitness", "", family.fitness);
        replicates.number("kept", "", family.history.empty() ? 0 : 1, 0);
    }
    const double length = total_length(fitted.tree);
    const std::size_t dropped = families.size() - scores.size();
    figures.row().number("kept", "", scores.size(), 0);
    figures.number("dropped", "", dropped, 0);
    figures.estimate("true_free_energy", "", true_means);
    figures.number("log_likelihood", "", fitted.log_likelihood);
    figures.number("converged", "", fitted.convergence.converged ? 1 : 0, 0);
    figures.text("fitted_model", "", fixed_model_string(fitted.model()));
    figures.text("fitted_tree", "", format_newick(fitted.tree));
    figures.text("tree", "", format_newick(study.tree));
    const Texts setting{
        describe_evolution(study) + ".",
        fmt::format("{} replicates were kept, and {} dropped for a fitness under {} after the burn-in.",
                    scores.size(), dropped, study.least_fitness),
        fmt::format("The true ancestors fold with a mean free energy of {:.2f} kcal/mol.",
                    mean_of(true_means)),
        fmt::format("{} was fitted to all leaves together, and finds {:.2f} substitutions per site.",
                    fitted.model().name, length)};
    const Texts units{"Energies are in kcal/mol. Figures are means over replicates, ± a 95% interval."};
    return {"stability",
            {{kFiguresSection, "", {}, figures},
             {"setting", "Evolution", setting},
             {"methods", "Reconstructed ancestors against the true ones", units, methods},
             {"nodes", "", {}, nodes},
             {"replicates", "", {}, replicates}}};
}

Findings findings_of(const FoldingScores& results) {
    Table scores, compared;
    std::map<std::string, Numbers> samples;
    for (const FoldingScores::Sequence& one : results.sequences) {
        scores.row().text("sequence", "sequence", one.name);
        scores.text("file", results.several_files ? "file" : "", one.path);
        scores.number("missing", "missing", one.missing, 0);
        scores.number("free_energy", "free energy", one.free_energy, 3);
        scores.number("fitness", "folded", one.fitness);
        if (const std::string node = sampled_node(one.name); !node.empty())
            samples[node].push_back(one.free_energy);
    }
    for (const FoldingScores::Sequence& one : results.sequences) {
        if (!samples.contains(one.name)) continue;
        const Numbers& sampled = samples[one.name];
        const double steadier =
            std::ranges::count_if(sampled, [&](double other) { return other < one.free_energy; });
        compared.row().text("sequence", "sequence", one.name).text("file", "file", one.path);
        compared.number("free_energy", "free energy", one.free_energy, 3);
        compared.number("samples", "samples", sampled.size(), 0);
        compared.estimate("sample_mean", "their mean", sampled, 3);
        compared.number("difference", "difference", one.free_energy - mean_of(sampled), 3);
        compared.number("more_stable_samples", "share more stable", steadier / sampled.size(), 3);
    }
    const Texts text{describe_folding(results.model) + ".",
                     "Lower is more stable. A missing residue makes no contact, "
                     "so compare only sequences that miss the same ones."};
    Sections sections{{"sequences", "Free energy of folding, in kcal/mol", text, scores}};
    if (compared.rows > 0) sections.push_back({"samples", "Each ancestor against its samples", {}, compared});
    return {"stability", sections};
}

std::string describe_folding(const FoldingModel& model) {
    return fmt::format("{} residues with {} native contacts, against {} decoys", model.residues,
                       model.structures.front().size(), model.structures.size() - 1);
}

std::string describe_evolution(const StabilityStudy& study) {
    return fmt::format("{}; {} proteins for {} + {:.0f} generations, with seed {}",
                       describe_folding(study.folding), study.population, study.burn_in,
                       total_length(study.tree), study.seed);
}

}  // namespace esr::inline tables
