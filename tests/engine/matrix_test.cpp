// One matrix from many families: its gradient, its peak, resuming, and the scores of held-out residues.

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "engine/reconstruct/marginal.hpp"
#include "engine/search/splits.hpp"
#include "engine/simulate/evolve.hpp"
#include "engine/studies/matrix_scores.hpp"
#include "engine/studies/matrix_space.hpp"
#include "engine/tasks/stop.hpp"
#include "io/formats/model/model_string.hpp"
#include "io/formats/model/paml.hpp"
#include "io/formats/tree/newick.hpp"

namespace esr {
namespace {

SubstitutionClass published(const std::string& name) { return parse_model(name).classes.front(); }

/// On one topology of eight tips, with lengths of its own and a few gaps and ambiguous letters.
FamilyData simulated(const std::string& model, int columns, std::uint64_t seed) {
    Random random = random_stream(seed);
    Tree tree = parse_newick("(((a,b),(c,d)),((e,f),g),h);");
    for (int node = 0, row = 0; node < tree.root(); ++node) {
        tree.length[node] = 0.05 + 0.4 * draw_uniform(random);
        if (tree.is_tip(node)) tree.sequence[node] = row++;
    }
    Alignment alignment = tip_alignment(tree, evolve(tree, expand(parse_model(model)), columns, random));
    for (const char letter : {'-', '-', 'X', 'B'})
        alignment.rows[draw_index(random, 8)][draw_index(random, columns)] = letter;
    return {std::to_string(seed), alignment, tree};
}

MatrixStudy study_of(const std::string& model, int families, int columns) {
    return {vector_of(counting(families), [&](int seed) { return simulated(model, columns, seed); }),
            {"LG", published("LG")},
            {parse_model("LG+G4")}};
}

/// By the ordinary fit, with every value held.
double held_log_likelihood(const FamilyData& family, const FamilyFit& fitted, const SubstitutionClass& matrix,
                           double stretch = 1) {
    Problem problem{family.alignment, fitted.tree, family_model(matrix, fitted.rates), true};
    SiteRates& rates = problem.partition.model().site_rates;
    rates.estimate_shape = rates.estimate_invariable = false;
    for (double& length : problem.tree.length) length *= stretch;
    return fit_model(inline_executor(), problem).log_likelihood;
}

TEST(Matrix, TheGradientEqualsDifferences) {
    const std::vector<FamilyData> families = study_of("WAG+G4{0.7}", 3, 25).families;
    const std::array rates{"LG+G4{0.6}", "LG+I{0.2}+R2{0.3,0.2,0.7,1.5}", "LG"};
    const MatrixSpace space({75, 300});
    // Poisson's eigenvalues are all equal but one.
    for (const char* name : {"JTT", "Poisson"}) {
        const auto fit_of = [&](int k) {
            return FamilyFit{families[k].tree, 0, parse_model(rates[k]).site_rates};
        };
        Point point{space.read(published(name))};
        for (double& value : std::span(point.x).first(kStatePairs)) value *= 1.3;
        MatrixGradient sum;
        for (int k = 0; k < 3; ++k)
            sum += family_gradient(families[k].alignment, fit_of(k), space.at(point.x),
                                   mean_rate(space.at(point.x)));
        space.chain(sum, point);
        const auto naive = [&](int i, double step) {
            Vector x = point.x;
            x[i] += step;
            double value = 0;
            for (int k = 0; k < 3; ++k)
                value += held_log_likelihood(families[k], fit_of(k), space.at(x), mean_rate(space.at(x)));
            return value;
        };
        EXPECT_NEAR(point.value, naive(0, 0), 1e-9);
        for (int i = 0; i < MatrixSpace::kSize; ++i) {
            const double step = 1e-4 * point.x[i];
            EXPECT_NEAR(point.gradient[i] * point.x[i], (naive(i, step) - naive(i, -step)) / 2e-4, 1e-6)
                << name << " " << i;
        }
    }
}

TEST(Matrix, OneFamilyReachesThePeakOfGtr20) {
    const MatrixStudy study = study_of("Q.plant+G4{0.8}", 1, 1500);
    const MatrixEstimate estimate = estimate_matrix(inline_executor(), study);
    const FamilyData& family = study.families[0];
    const Fit oracle =
        fit_model(inline_executor(), {family.alignment, family.tree, parse_model("GTR20+FO+G4")});
    EXPECT_TRUE(estimate.settled());
    EXPECT_NEAR(estimate.fits[0].log_likelihood, oracle.log_likelihood, 0.05);
    EXPECT_GT(matrix_correlation(estimate.matrix, oracle.model().classes[0]), 0.9999);
}

TEST(Matrix, SearchedTreesAreRightAndTheWrittenMatrixGivesTheirLikelihood) {
    MatrixStudy study = study_of("Q.3Di.AF+G4{1.5}", 4, 400);
    const std::vector<FamilyData> truth = study.families;
    for (FamilyData& family : study.families) family.tree = {};
    const MatrixEstimate estimate = estimate_matrix(inline_executor(), study);
    EXPECT_NEAR(mean_rate(estimate.matrix), 1, 1e-12);

    const std::string text = format_paml(estimate.matrix);
    const SubstitutionClass written = parse_paml({text, "text"}, text);
    int wrong_splits = 0;
    for (std::size_t k = 0; k < truth.size(); ++k) {
        EXPECT_NEAR(estimate.fits[k].log_likelihood, held_log_likelihood(truth[k], estimate.fits[k], written),
                    1e-6);
        wrong_splits += robinson_foulds(estimate.fits[k].tree, truth[k].tree);
    }
    EXPECT_LE(wrong_splits, 2);
}

TEST(Matrix, EachFamilyChoosesItsRates) {
    const RateModels models{parse_model("LG+G4"), parse_model("LG+I"), parse_model("LG")};
    int expected = 0;
    for (const char* truth : {"LG+G4{0.4}", "LG+I{0.4}", "LG"})
        EXPECT_EQ(search_family(simulated(truth, 1000, 1), published("LG"), models).rate_model, expected++);
}

/// Keeps tables in memory, and stops the run at one result after another.
template <class Result>
OpenRecord<Result> interrupting(std::map<std::string, std::vector<std::optional<Result>>>& tables,
                                int& left) {
    return [&](const std::string& name, std::size_t tasks) {
        TaskRecord<Result> record(tasks);
        record.results = tables.try_emplace(name, tasks).first->second;
        record.save = [&, name](std::size_t task, const Result& result) {
            EXPECT_FALSE(tables[name][task]) << name << " was computed again";
            tables[name][task] = result;
            if (--left == 0) throw Stopped();
        };
        return record;
    };
}

TEST(Matrix, ARunThatIsStoppedAtEveryTaskEndsOnTheSameBits) {
    MatrixStudy study = study_of("WAG+G4{0.7}", 3, 60);
    study.families[1].tree = {};
    const MatrixEstimate whole = estimate_matrix(*thread_executor(2), study);
    std::map<std::string, std::vector<std::optional<FamilyFit>>> fits;
    std::map<std::string, std::vector<std::optional<Point>>> passes;
    std::optional<MatrixEstimate> resumed;
    int stops = 0;
    for (int left = 1; !resumed; left = 1) {
        try {
            resumed = estimate_matrix(inline_executor(), study,
                                      {interrupting(fits, left), interrupting(passes, left)});
        } catch (const Stopped&) {
            ++stops;
        }
    }
    EXPECT_GT(stops, 30);
    EXPECT_EQ(resumed->matrix.exchangeabilities, whole.matrix.exchangeabilities);
    EXPECT_EQ(summed_log_likelihood(resumed->fits), summed_log_likelihood(whole.fits));
}

TEST(Matrix, HeldOutScoresEqualFreshFitsWithoutThoseResidues) {
    const MatrixStudy study = study_of("WAG+G4{0.7}", 2, 100);
    const MatrixTest test{study.families,
                          {{"WAG", published("WAG")}, {"mtMAM", published("mtMAM")}},
                          published("LG"),
                          study.rate_models,
                          7};
    const auto scores = score_matrices(inline_executor(), test);
    for (int m = 0; m < 2; ++m) {
        const Model model = parse_model(test.matrices[m].name + "+G4");
        for (int k = 0; k < 2; ++k) {
            const auto& [name, whole, tree] = test.families[k];
            EXPECT_NEAR(scores[m][k].log_likelihood,
                        fit_model(inline_executor(), {whole, tree, model}).log_likelihood, 0.01);
            const Alignment training = with_held_out(whole, test.seed, k);
            const Fit fresh = fit_model(inline_executor(), {training, tree, model});
            const auto tips =
                marginal_reconstructions(inline_executor(), training, fresh.tree, fresh.partition);
            MatrixScore naive;
            for (int row = 0; row < 8; ++row) {
                for (int j = 0; j < 100; ++j) {
                    if (whole.state(row, j) == training.state(row, j)) continue;
                    ++naive.held_out;
                    naive.held_out_lnp += std::log(tips[tips_by_sequence(tree)[row]][j][whole.state(row, j)]);
                }
            }
            EXPECT_NEAR(naive.held_out, 80, 30);
            EXPECT_EQ(scores[m][k].held_out, naive.held_out);
            EXPECT_NEAR(scores[m][k].held_out_lnp, naive.held_out_lnp, 0.05);
        }
    }
}

}  // namespace
}  // namespace esr
