#include "engine/studies/matrix_estimate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/studies/matrix_space.hpp"
#include "engine/tasks/task_kind.hpp"

namespace esr::inline studies {
namespace {

/// A round ends with a step that gains less than this, and so much more for each family: each has its own
/// error of convergence. The matrix's sampling error is worth about 100, half its number of parameters.
constexpr double kLeastStepGain = 0.02, kLeastFamilyGain = 0.003;
constexpr int kMostSteps = 50;
/// The lengths get their turn after so many iterations of the matrix, or once those promise less than this
/// share of what ends a round.
constexpr int kMostIterations = 20;
constexpr double kClimbShare = 0.03;
/// The points of a climb that a record has room for.
constexpr std::size_t kRecordedPasses = 32;

struct FamilyTask {
    FamilyData family;
    FamilyFit fitted;
};

FamilyFit search_task(const FamilyTask& task, const SubstitutionClass& matrix, const RateModels& models) {
    return search_family(task.family, matrix, models, task.fitted);
}

FamilyFit refit_task(const FamilyTask& task, const SubstitutionClass& matrix, const double& stretch) {
    FamilyFit start = task.fitted;
    for (double& length : start.tree.length) length *= stretch;
    return refit_family(task.family.alignment, matrix, start);
}

MatrixGradient gradient_task(const FamilyTask& task, const SubstitutionClass& matrix, const double& stretch) {
    return family_gradient(task.family.alignment, task.fitted, matrix, stretch);
}

const TaskKind kSearches("trees of families", search_task);
const TaskKind kRefits("lengths of families", refit_task);
const TaskKind kGradients("gradients of families", gradient_task);

std::vector<FamilyFit> all_of(const TaskRecord<FamilyFit>& record) {
    return vector_of(record.results, [](const auto& result) { return result.value(); });
}

DataSize size_of(const MatrixStudy& study, const std::vector<FamilyFit>& fits) {
    DataSize size;
    for (const FamilyData& family : study.families) size.columns += family.alignment.columns();
    for (const FamilyFit& fitted : fits) size.substitutions += fitted.substitutions;
    return size;
}

class Estimation {
public:
    Estimation(Executor& executor, const MatrixStudy& study, const MatrixRecords& records)
        : executor_(executor), study_(study), records_(records) {}

    MatrixEstimate run() {
        std::vector<MatrixRound> rounds;
        do {
            rounds.push_back(run_round(fmt::format("round {}", rounds.size() + 1)));
            records_.after_round(rounds);
        } while (std::ssize(rounds) < study_.most_rounds &&
                 !(rounds.back().correlation > kSettledCorrelation));
        return {with_unit_rate(matrix()), std::move(fits_), rounds, space_.floored(search_.point.x)};
    }

private:
    [[nodiscard]] SubstitutionClass matrix() const { return space_.at(search_.point.x); }

    MatrixRound run_round(const std::string& name) {
        const SubstitutionClass first = matrix();
        fits_ = search_families(executor_, study_.families, first, study_.rate_models, fits_,
                                records_.fits(name + "/trees", order_.size()));
        MatrixRound round{summed_log_likelihood(fits_), summed_log_likelihood(fits_)};
        passes_ = 0;
        for (int step = 1; step <= kMostSteps && !round.converged; ++step) {
            space_ = MatrixSpace(size_of(study_, fits_));
            const double rate = mean_rate(matrix());
            climb_matrix(records_.passes(fmt::format("{}/matrix {}", name, step), 1 + kRecordedPasses));
            refit(records_.fits(fmt::format("{}/lengths {}", name, step), order_.size()),
                  mean_rate(matrix()) / rate);
            const double before = std::exchange(round.log_likelihood, summed_log_likelihood(fits_));
            round.converged = round.log_likelihood - before < least_gain_;
        }
        round.passes = passes_;
        round.correlation = matrix_correlation(first, matrix());
        return round;
    }

    /// The sum is taken in the families' order, so its bits do not depend on the workers.
    MatrixGradient summed_gradient(const SubstitutionClass& trial, double stretch) {
        std::vector<MatrixGradient> parts(order_.size());
        kGradients.open(executor_, trial, stretch)
            .run(
                order_.size(), [&](std::size_t k) { return task(order_[k]); },
                [&](std::size_t k, const MatrixGradient& part) { parts[order_[k]] = part; });
        MatrixGradient sum;
        for (const MatrixGradient& part : parts) sum += part;
        return sum;
    }

    /// A resumed climb takes the same steps, and so finds its points in the record. That also rebuilds the
    /// curvature that it has learnt, which the next climb goes on with.
    void climb_matrix(TaskRecord<Point> record) {
        const double fitted_rate = mean_rate(matrix());
        std::size_t next = 1;
        const Objective objective = [&](Point& point) {
            ++passes_;
            const std::size_t pass = next++;
            const bool has_room = pass < record.results.size();
            const bool is_recorded = has_room && record.results[pass];
            if (is_recorded && record[pass].x == point.x) {
                point = record[pass];
                return;
            }
            const SubstitutionClass trial = space_.at(point.x);
            space_.chain(summed_gradient(trial, mean_rate(trial) / fitted_rate), point);
            if (has_room && !is_recorded) record.put(pass, point);
        };
        search_ = {search_.point, search_.moves, search_.changes};
        try {
            objective(search_.point);
            maximise(search_, objective, space_.bounds(), space_.metric(),
                     {kClimbShare * least_gain_, kMostIterations});
        } catch (...) {
            record.flush();
            throw;
        }
        // Another processor may round differently, but the fits that follow belong to the recorded end.
        search_.point = record.get(0, [&] { return search_.point; });
    }

    void refit(TaskRecord<FamilyFit> record, double stretch) {
        kRefits.open(executor_, matrix(), stretch).run_missing(record, order_, [&](std::size_t index) {
            return task(index);
        });
        fits_ = all_of(record);
    }

    [[nodiscard]] FamilyTask task(std::size_t index) const { return {study_.families[index], fits_[index]}; }

    Executor& executor_;
    const MatrixStudy& study_;
    const MatrixRecords& records_;
    const std::vector<std::size_t> order_ = largest_first(study_.families);
    const double least_gain_ = kLeastStepGain + kLeastFamilyGain * static_cast<double>(order_.size());
    MatrixSpace space_{DataSize()};
    Search search_{{space_.read(study_.start.matrix)}};
    std::vector<FamilyFit> fits_;
    int passes_ = 0;  ///< In this round.
};

}  // namespace

MatrixEstimate estimate_matrix(Executor& executor, const MatrixStudy& study, const MatrixRecords& records) {
    return Estimation(executor, study, records).run();
}

std::vector<FamilyFit> search_families(Executor& executor, const std::vector<FamilyData>& families,
                                       const SubstitutionClass& matrix, const RateModels& models,
                                       const std::vector<FamilyFit>& earlier, TaskRecord<FamilyFit> record) {
    kSearches.open(executor, matrix, models)
        .run_missing(record, largest_first(families), [&](std::size_t index) {
            return FamilyTask{families[index], earlier.empty() ? FamilyFit() : earlier[index]};
        });
    return all_of(record);
}

double summed_log_likelihood(const std::vector<FamilyFit>& fits) {
    return sum_of(vector_of(fits, &FamilyFit::log_likelihood));
}

}  // namespace esr::inline studies
