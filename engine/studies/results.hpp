#pragma once

// What the workflows return, beside a `Fit` and a `Summary`. io/tables puts each in words.

#include <tuple>

#include "engine/analysis/likely_mistakes.hpp"
#include "engine/core/rooting.hpp"
#include "engine/core/tree_edit.hpp"
#include "engine/parsimony/fitch.hpp"
#include "engine/reconstruct/changes.hpp"
#include "engine/reconstruct/joint.hpp"
#include "engine/reconstruct/robustness.hpp"
#include "engine/search/screen.hpp"
#include "engine/search/spr_distance.hpp"
#include "engine/search/support.hpp"
#include "engine/studies/accuracy.hpp"
#include "engine/studies/recovery.hpp"
#include "engine/studies/stability.hpp"

namespace esr::inline studies {

struct SearchResults {
    Fit fit;  ///< Its tree has supports as labels.
    std::vector<ScreenedModel> screened;
    std::optional<Bootstrap> bootstrap;
};

struct TreeDistance {
    int robinson_foulds = 0;
    double normalised = 0;
    std::optional<SprDistance> spr;  ///< None if a tree has a polytomy.
};

struct AncestralResults {
    Problem problem;  ///< Its alignment has gaps for any 3Di states beside amino acids.
    Fit fit;
    Ancestors ancestors;  ///< On the rooted tree.
    Rooting rooting = Rooting::given;
    bool root_is_fixed = false;   ///< The input's root and its branches' lengths stand as they were given.
    std::vector<int> chosen;      ///< The nodes that were asked for, if any.
    std::vector<int> named;       ///< The nodes of the clades that the user has named, now or in a store.
    int reference = 0;            ///< The row that numbers doubtful sites and changes.
    std::vector<NodePair> pairs;  ///< Those whose changes were asked for by name.
    std::vector<Change> changes;  ///< Of those pairs, and then of every branch if that was asked for.
    std::optional<JointReconstruction> joint;
    std::optional<Parsimony> parsimony;
    ProfilePosterior posterior;   ///< What the likely mistakes are judged by.
    std::optional<Fit> rejected;  ///< The default model that the data support less, if no model was named.
    bool searched = false;        ///< The tree is a search's, and its supports are aBayes.
    Robustness robustness;
};

struct RecoveryResults {
    RecoveryStudy study;
    std::vector<int> chosen;
    Rooting rooting = Rooting::given;
    std::vector<std::vector<Recovery>> by_model;
};

struct KnownResults {
    Fit fit;
    KnownAncestors known;
    int samples = 0;
    bool fixed_branches = false;
};

struct AccuracyResults {
    AccuracyProblem problem;
    std::string model;
    Rooting rooting = Rooting::given;
    int chosen_tips = 0;
    std::vector<std::pair<Method, Accuracy>> methods;
    std::vector<std::tuple<Method, Direction, TaxonSelection>> selections;
};

struct StabilityResults {
    StabilityStudy study;
    std::vector<EvolvedFamily> families;
    Fit fit;
    std::vector<std::vector<AncestorStability>> scores;  ///< By kept replicate and ancestor.
};

struct FoldingScores {
    struct Sequence {
        std::string name, path;
        int missing = 0;
        double free_energy = 0, fitness = 0;
    };
    FoldingModel model;
    std::vector<Sequence> sequences;
    bool several_files = false;
};

}  // namespace esr::inline studies
