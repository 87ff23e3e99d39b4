#pragma once

#include "engine/studies/matrix_scores.hpp"
#include "io/formats/family.hpp"
#include "workflows/output/rule.hpp"

namespace esr::workflows {

inline constexpr const char* kDefaultRates = "G4,I+G4,R2,R3,R4,I,uniform";

struct MatrixOptions {
    std::string folder, trees;  ///< As in `FolderOptions`.
    std::string test_folder, test_trees;
    /// How each family is read. A start that is built in for 3Di declares that alphabet, if none is.
    FamilyOptions family;
    std::string start;  ///< A matrix's name or file. Empty means LG, or Q.3Di.AF.
    std::vector<std::string>
        rivals;  ///< The same, or `all` for all that are built in. None means the usual ones.
    std::vector<std::string> rates;  ///< Such as G4 or I+R3. None means `kDefaultRates`.
    int rounds = MatrixStudy().most_rounds;
    std::uint64_t seed = 1;
    /// A prefix for .paml, .treefile, .families.tsv and the store, .h5. With an empty one nothing is written.
    Output output;
};

/// Estimates a matrix from a folder of alignments, and scores it on those of another.
MatrixResults build_matrix(const Context& context, const MatrixOptions& options);

}  // namespace esr::workflows
