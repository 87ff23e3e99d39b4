#pragma once

// Matrices compared on families that none of them was estimated from.

#include "engine/studies/matrix_estimate.hpp"

namespace esr::inline studies {

/// The chance that a residue is held out.
inline constexpr double kHeldOutShare = 0.1;

struct MatrixTest {
    std::vector<FamilyData> families;
    std::vector<NamedMatrix> matrices;
    /// All matrices share each family's topology and rate model, which are chosen under this one. Were it the
    /// new matrix, they would favour it.
    SubstitutionClass for_trees;
    RateModels rate_models;
    std::uint64_t seed = 1;
};

/// One matrix on one family, with lengths and rates of its own.
struct MatrixScore {
    double log_likelihood = 0;
    /// Of the held-out residues, which the search, the choice of rates and the fit have not seen: how many,
    /// the sum of their ln p, and how many are the most probable.
    int held_out = 0;
    double held_out_lnp = 0;
    int correct = 0;
    bool converged = false;
};

/// The places of some matrices, the one whose exchangeabilities correlate best with those of `matrix` first.
std::vector<int> by_likeness(const SubstitutionClass& matrix, const std::vector<NamedMatrix>& others);

/// The built-in matrices that a new one has to beat: the general ones, and those that are most like it.
std::vector<NamedMatrix> usual_rivals(const SubstitutionClass& matrix, Alphabet alphabet);

/// With gaps in place of a random share of the unambiguous residues.
Alignment with_held_out(Alignment alignment, std::uint64_t seed, std::size_t family);

/// The score of the residues that `training` lacks, each given all that it has.
MatrixScore score_held_out(const Alignment& whole, const Alignment& training, const SubstitutionClass& matrix,
                           const FamilyFit& fitted);

/// By matrix, and then by family. A task of `fits` is a family.
std::vector<std::vector<MatrixScore>> score_matrices(
    Executor& executor, const MatrixTest& test, const OpenRecord<FamilyFit>& fits = unsaved_record<FamilyFit>,
    const OpenRecord<MatrixScore>& scores = unsaved_record<MatrixScore>);

struct MatrixResults {
    MatrixStudy study;
    MatrixEstimate estimate;
    /// Its matrices are the new one, the start and then the other rivals. Without --test it has no families.
    MatrixTest test;
    std::vector<std::vector<MatrixScore>> scores;
};

}  // namespace esr::inline studies
