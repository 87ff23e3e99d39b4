#include "engine/studies/matrix_scores.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/random.hpp"
#include "engine/likelihood/likelihood.hpp"
#include "engine/reconstruct/marginal.hpp"
#include "engine/studies/matrix_space.hpp"
#include "engine/tasks/task_kind.hpp"
#include "models/library.hpp"

namespace esr::inline studies {
namespace {

constexpr std::array<std::string_view, 4> kGeneralMatrices{"LG", "WAG", "JTT", "Q.pfam"};
constexpr std::size_t kNearestRivals = 3;
/// So many columns go through a pass together.
constexpr int kColumnsInPass = 32;

struct ScoreTask {
    Alignment whole, training;
    FamilyFit whole_fit, training_fit;
    std::size_t matrix = 0;
};

MatrixScore score_task(const ScoreTask& task, const std::vector<NamedMatrix>& matrices) {
    const SubstitutionClass& matrix = matrices[task.matrix].matrix;
    const FamilyFit whole = transfer_family(task.whole, matrix, task.whole_fit);
    const FamilyFit training = transfer_family(task.training, matrix, task.training_fit);
    MatrixScore score = score_held_out(task.whole, task.training, matrix, training);
    score.log_likelihood = whole.log_likelihood;
    score.converged = whole.converged && training.converged;
    return score;
}

const TaskKind kScores("scores of matrices", score_task);

}  // namespace

std::vector<int> by_likeness(const SubstitutionClass& matrix, const std::vector<NamedMatrix>& others) {
    std::vector<int> order = counting(others.size());
    std::ranges::stable_sort(order, std::greater{}, [&](int index) {
        const double correlation = matrix_correlation(matrix, others[index].matrix);
        return std::isnan(correlation) ? -1 : correlation;
    });
    return order;
}

std::vector<NamedMatrix> usual_rivals(const SubstitutionClass& matrix, Alphabet alphabet) {
    const std::vector<NamedMatrix> all = vector_of(matrix_names(alphabet), [](const std::string& name) {
        return NamedMatrix{name, find_matrix(name).value_or(SubstitutionClass())};
    });
    std::vector<NamedMatrix> rivals;
    for (const int index : by_likeness(matrix, all)) {
        if (rivals.size() < kNearestRivals || std::ranges::count(kGeneralMatrices, all[index].name) > 0)
            rivals.push_back(all[index]);
    }
    return rivals;
}

Alignment with_held_out(Alignment alignment, std::uint64_t seed, std::size_t family) {
    Random random = random_stream(seed, family);
    for (std::string& row : alignment.rows) {
        for (char& letter : row)
            if (single_state(state_set(letter)) != kNone && draw_uniform(random) < kHeldOutShare)
                letter = '-';
    }
    return alignment;
}

MatrixScore score_held_out(const Alignment& whole, const Alignment& training, const SubstitutionClass& matrix,
                           const FamilyFit& fitted) {
    const Mixture mixture = expand(family_model(matrix, fitted.rates));
    const std::vector<int> tips = tips_by_sequence(fitted.tree);
    Likelihood& likelihood = thread_likelihood();
    MatrixScore score;
    for (int first = 0; first < whole.columns(); first += kColumnsInPass) {
        const std::vector<int> columns = counting(std::min(kColumnsInPass, whole.columns() - first), first);
        const Schedule schedule = separate_schedule(
            fitted.tree, vector_of(columns, [&](int j) { return column_states(training, j); }));
        likelihood.evaluate(schedule, mixture, fitted.tree.length);
        likelihood.distribute();
        for (const int j : columns) {
            for (int row = 0; row < whole.sequences(); ++row) {
                if (whole.rows[row][j] == training.rows[row][j]) continue;
                const Distribution predicted = to_distribution(likelihood.distribution(tips[row], j - first));
                ++score.held_out;
                score.held_out_lnp += floored_log(predicted[whole.state(row, j)]);
                score.correct += most_probable_state(predicted) == whole.state(row, j) ? 1 : 0;
            }
        }
    }
    return score;
}

std::vector<std::vector<MatrixScore>> score_matrices(Executor& executor, const MatrixTest& test,
                                                     const OpenRecord<FamilyFit>& fits,
                                                     const OpenRecord<MatrixScore>& scores) {
    const std::size_t families = test.families.size(), matrices = test.matrices.size();
    std::vector<FamilyData> training = test.families;
    for (std::size_t index = 0; index < families; ++index)
        training[index].alignment = with_held_out(std::move(training[index].alignment), test.seed, index);
    const auto searched = [&](const std::vector<FamilyData>& data, const std::string& name) {
        return search_families(executor, data, test.for_trees, test.rate_models, {}, fits(name, families));
    };
    const std::vector<FamilyFit> whole_fits = searched(test.families, "trees");
    const std::vector<FamilyFit> training_fits = searched(training, "trees without held-out residues");

    TaskRecord<MatrixScore> record = scores("scores", families * matrices);
    std::vector<std::size_t> tasks;
    for (const std::size_t family : largest_first(test.families))
        std::ranges::copy(task_range(family * matrices, matrices), std::back_inserter(tasks));
    kScores.open(executor, test.matrices).run_missing(record, tasks, [&](std::size_t task) {
        const std::size_t family = task / matrices;
        return ScoreTask{test.families[family].alignment, training[family].alignment, whole_fits[family],
                         training_fits[family], task % matrices};
    });
    std::vector<std::vector<MatrixScore>> by_matrix(matrices);
    for (std::size_t task = 0; task < tasks.size(); ++task)
        by_matrix[task % matrices].push_back(record[task]);
    return by_matrix;
}

}  // namespace esr::inline studies
