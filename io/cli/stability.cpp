#include "engine/studies/truth/stability.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "engine/core/error.hpp"
#include "engine/core/node_names.hpp"
#include "io/cli/fit.hpp"
#include "io/cli/folding_options.hpp"
#include "io/cli/study.hpp"
#include "io/formats/newick.hpp"

namespace esr {
namespace {

/// The paper's tree is not available. This one is made up, with its 20 leaves and 15 ancestors.
constexpr std::string_view kDefaultTree =
    "(((((L1:3,L2:3)A5:2,L3:5,L4:5)A4:2,((L5:2,L6:2)A7:3,L7:5)A6:2)A3:3,"
    "((L8:4,L9:4,L10:4)A9:4,(L11:6,L12:6)A10:2)A8:2)A2:2,"
    "(((L13:3,L14:3)A13:4,L15:7,L16:7)A12:3,((L17:4,L18:4,L19:4)A15:3,L20:7)A14:3)A11:2)A1;";

using Numbers = std::vector<double>;
using Scores = std::vector<std::vector<AncestorStability>>;  ///< By replicate and ancestor.

/// One row for a method over some ancestors. Replicates are independent and their ancestors are not, so the
/// intervals are over the replicates' means.
void add_method(TableBuilder& table, const Scores& scores, std::size_t method, std::size_t first,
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

std::vector<Section> stability_sections(const StabilityStudy& study,
                                        const std::vector<EvolvedFamily>& families, const Fit& fitted,
                                        const Scores& scores, const std::string& setting) {
    TableBuilder figures, methods, nodes, replicates;
    const std::size_t ancestors = scores.front().size();
    for (std::size_t method = 0; method < kStabilityMethods.size(); ++method) {
        add_method(methods, scores, method, 0, ancestors);
        for (std::size_t index = 0; index < ancestors; ++index) {
            nodes.text("node", "node", study.tree.label[scores.front()[index].node]);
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
        replicates.number("replicate", "", family.replicate + 1, 0);
        replicates.number("fitness", "", family.fitness);
        replicates.number("kept", "", family.history.empty() ? 0 : 1, 0);
    }
    const double length = std::accumulate(fitted.tree.length.begin(), fitted.tree.length.end() - 1, 0.0);
    figures.number("kept", "", scores.size(), 0);
    figures.number("dropped", "", families.size() - scores.size(), 0);
    figures.estimate("true_free_energy", "", true_means);
    figures.number("log_likelihood", "", fitted.log_likelihood);
    figures.number("converged", "", fitted.convergence.converged ? 1 : 0, 0);
    figures.text("fitted_model", "", fixed_model_string(fitted.model));
    figures.text("fitted_tree", "", format_newick(fitted.tree));
    figures.text("tree", "", format_newick(study.tree));
    return {{kFiguresSection, "", {}, figures.fields},
            {"setting",
             "Evolution",
             {setting + ".",
              fmt::format("{} replicates were kept, and {} dropped for a fitness under {} after the burn-in.",
                          scores.size(), families.size() - scores.size(), study.least_fitness),
              fmt::format("The true ancestors fold with a mean free energy of {:.2f} kcal/mol.",
                          mean_of(true_means)),
              fmt::format("{} was fitted to all leaves together, and finds {:.2f} substitutions per site.",
                          fitted.model.name, length)}},
            {"methods",
             "Reconstructed ancestors against the true ones",
             {"Energies are in kcal/mol. Figures are means over replicates, ± a 95% interval."},
             methods.fields},
            {"nodes", "", {}, nodes.fields},
            {"replicates", "", {}, replicates.fields}};
}

class StabilityCommand : public Command {
public:
    void declare(Options& options) override {
        folding_.declare(options);
        options.push_back({"--score", &scored_, "FASTA",
                           "Evolve nothing, and give these sequences' free energies; may be repeated"});
        options.push_back({"--reference", &reference_, "NAME",
                           "With --score: the aligned sequence whose residues are the structure's"});
        options.push_back({"-t,--tree", &tree_path_, "FILE", "The true tree (default: one of 20 leaves)"});
        options.push_back({"--generations", &generations_, "N", "The tree's lengths are scaled to this sum"});
        options.push_back(
            {"--burn-in", &study_.burn_in, "N", "Generations from a random sequence to the root"});
        options.push_back({"--population", &study_.population, "N", "Proteins in each species"});
        options.push_back({"--mutation-rate", &study_.mutation_rate, "RATE", "Per protein and generation"});
        options.push_back({"--least-fitness", &study_.least_fitness, "P",
                           "Drop a replicate that is less fit after the burn-in"});
        options.push_back({"--replicates", &replicates_, "N", "How many to start"});
        options.push_back({"--seed", &study_.seed, "N", "Replicate k depends only on this and on k"});
        options.push_back(
            {"-m,--model", &model_, "MODEL", "Fitted to the leaves of all replicates together"});
        options.push_back({"--samples", &samples_, "N", "Sequences to draw for each ancestor"});
        output_.declare(options, "stability",
                        "Keep the replicates and findings in this store, to resume and for esr report");
        run_.declare(options);
    }

    void run(Executor& executor) override {
        run_.apply(executor);
        check_options();
        study_.folding = folding_.read();
        if (scored_.empty()) {
            evolve_and_score(executor);
            return;
        }
        std::vector<Section> sections = score_sequences(study_.folding, scored_, reference_);
        output_.begin("scores on " + describe_folding(study_.folding), study_context(study_));
        output_.finish(std::move(sections));
    }

private:
    void check_options() const {
        require_range("--generations", generations_, 1, 1e12);
        require_range("--burn-in", study_.burn_in, 0, 1e9);
        require_range("--population", study_.population, 1, 100'000);
        require_range("--mutation-rate", study_.mutation_rate, 1e-9, 100);
        require_range("--least-fitness", study_.least_fitness, 0, 1);
        require_range("--replicates", replicates_, 1, 10'000);
        require_range("--samples", samples_, 1, 100'000);
        if (scored_.empty() && !reference_.empty()) throw InputError("--reference needs --score");
        if (scored_.empty() && output_.path.empty())
            throw InputError("give -o STUDY.h5, to keep the replicates, or --score FASTA");
    }

    [[nodiscard]] Tree read_tree() const {
        const std::string text = tree_path_.empty() ? std::string(kDefaultTree) : read_text(tree_path_);
        const Source source{text, tree_path_};
        const Tree tree = read_bare_tree(source, std::nullopt);
        if (tip_names(tree).sequences() < 2) source.fail("the tree needs two tips or more");
        if (std::accumulate(tree.length.begin(), tree.length.end() - 1, 0.0) == 0)
            source.fail("every branch has length zero");
        return name_nodes(in_generations(tree, generations_));
    }

    void evolve_and_score(Executor& executor) {
        study_.tree = read_tree();
        const Folding folding(study_.folding);
        Model model = parse_model(model_);
        output_.keep_stored_reading(model, {});
        const std::string setting = fmt::format("{}; {} proteins for {} + {} generations, with seed {}",
                                                describe_folding(study_.folding), study_.population,
                                                study_.burn_in, generations_, study_.seed);
        output_.begin(setting, study_context(study_));
        const std::vector<EvolvedFamily> families =
            evolve_families(executor, study_, replicates_, output_.runner("replicates"));

        const Alignment leaves = joined_leaves(study_.tree, families);
        if (leaves.columns() == 0) {
            throw InputError(fmt::format(
                "no replicate reached a fitness of {} in the burn-in (the best had {:.2g}): try a longer "
                "--burn-in, a wider --cutoff or fewer --conformations, with another -o",
                study_.least_fitness, std::ranges::max(families, {}, &EvolvedFamily::fitness).fitness));
        }
        const Fit fitted = fit_with_progress(executor, {leaves, study_.tree, model});
        Scores scores;
        for (const EvolvedFamily& family : families) {
            if (!family.history.empty())
                scores.push_back(score_stability(executor, folding, fitted, family, samples_, study_.seed));
        }
        output_.finish(stability_sections(study_, families, fitted, scores, setting));
    }

    FoldingOptions folding_;
    StudyOutput output_;
    RunOptions run_;
    StabilityStudy study_;
    std::vector<std::string> scored_;
    std::string reference_;
    std::string tree_path_;
    std::uint64_t generations_ = 302'864;
    int replicates_ = 100;
    std::string model_ = "GTR20+FO+G4";
    int samples_ = 100;
};

}  // namespace

std::unique_ptr<Command> stability_command() { return std::make_unique<StabilityCommand>(); }

}  // namespace esr
