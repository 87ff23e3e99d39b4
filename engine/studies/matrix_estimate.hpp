#pragma once

// One reversible matrix for many families, after QMaker (Minh, Dang, Vinh and Lanfear 2021).
//
// A round gives each family a tree and a rate model. Its steps then alternate between the matrix, which
// climbs the exact gradient of the summed log-likelihood, and each family's lengths and rates. Rounds go on
// until the matrix settles.

#include "engine/numeric/optimiser.hpp"
#include "engine/studies/family_fit.hpp"
#include "engine/tasks/record.hpp"

namespace esr::inline studies {

/// A matrix has settled once it correlates so well with the one that its round began with.
inline constexpr double kSettledCorrelation = 0.999;

struct NamedMatrix {
    std::string name;
    SubstitutionClass matrix;
};

struct MatrixStudy {
    std::vector<FamilyData> families;
    NamedMatrix start;
    RateModels rate_models;
    int most_rounds = 10;
};

struct MatrixRound {
    double first_log_likelihood = 0;  ///< With the round's trees, under the matrix that it began with.
    double log_likelihood = 0;
    double correlation = 0;  ///< With that matrix.
    int passes = 0;          ///< Over all families, for the gradient by the matrix.
    bool converged = false;
};

struct MatrixEstimate {
    SubstitutionClass matrix;     ///< At one substitution per unit length.
    std::vector<FamilyFit> fits;  ///< Under that matrix.
    std::vector<MatrixRound> rounds;
    int floored = 0;  ///< How many exchangeabilities are as low as they may be.

    [[nodiscard]] bool settled() const { return rounds.back().correlation > kSettledCorrelation; }
};

/// Where the work is kept. A task of `fits` is a family. A record of `passes` is one climb of the matrix:
/// task 0 is its end, and the others are the points that it tried, in order.
struct MatrixRecords {
    OpenRecord<FamilyFit> fits = unsaved_record<FamilyFit>;
    OpenRecord<Point> passes = unsaved_record<Point>;
    std::function<void(const std::vector<MatrixRound>& so_far)> after_round = [](const auto&) {};
};

/// A task carries its own family, so no worker holds more than it is working on. The result depends on
/// neither the executor nor what the records held at first.
MatrixEstimate estimate_matrix(Executor& executor, const MatrixStudy& study,
                               const MatrixRecords& records = {});

/// `search_family` for each, from `earlier` fits or from none.
std::vector<FamilyFit> search_families(Executor& executor, const std::vector<FamilyData>& families,
                                       const SubstitutionClass& matrix, const RateModels& models,
                                       const std::vector<FamilyFit>& earlier, TaskRecord<FamilyFit> record);

double summed_log_likelihood(const std::vector<FamilyFit>& fits);

}  // namespace esr::inline studies
