#pragma once

// One of many families under a given matrix: its tree, its lengths and its rates. Each function is the work
// of one task, and runs on the calling thread.

#include <string>
#include <vector>

#include "engine/fit/fit.hpp"

namespace esr::inline studies {

struct FamilyData {
    std::string name;  ///< Of its file, without the folder.
    Alignment alignment;
    Tree tree;  ///< A topology to keep. Without nodes, one is searched for.
};

/// Models of the rates among sites, each with a name such as +G4. Their matrices play no part.
using RateModels = std::vector<Model>;

struct FamilyFit {
    Tree tree;
    int rate_model = 0;  ///< Its place among the `RateModels`.
    SiteRates rates;
    double log_likelihood = 0;
    double substitutions = 0;  ///< The sum of each length times the columns with residues on both sides.
    bool converged = false;
};

Model family_model(const SubstitutionClass& matrix, const SiteRates& rates);

/// A quick search for the tree, unless the family has one, and then the rate model with the best BIC. It goes
/// on from an `earlier` fit under the same matrix, if that has a tree, and ends no lower by BIC.
FamilyFit search_family(const FamilyData& family, const SubstitutionClass& matrix, const RateModels& models,
                        const FamilyFit& earlier = {});

/// The nearest peak in the lengths and the rates' values. It is no lower than the start.
FamilyFit refit_family(const Alignment& alignment, const SubstitutionClass& matrix, const FamilyFit& start);

/// The same from a fit under quite another matrix, whose shortest branches may have to open.
FamilyFit transfer_family(const Alignment& alignment, const SubstitutionClass& matrix,
                          const FamilyFit& other);

/// The order to deal families in: the largest first.
std::vector<std::size_t> largest_first(const std::vector<FamilyData>& families);

}  // namespace esr::inline studies
