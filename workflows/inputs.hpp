#pragma once

#include "engine/fit/fit.hpp"
#include "io/formats/family.hpp"
#include "io/formats/model/model_string.hpp"
#include "workflows/output/rule.hpp"
#include "workflows/rooted_tree.hpp"

namespace esr::workflows {

inline constexpr const char* kDefaultModel = "LG+FO+G12";
/// Where no model is named, `cross_validate` and `reconstruct` set this beside the default.
inline constexpr const char* kDefaultMixture = "LG+C60+G4";
inline constexpr const char* kDefault3diModel = "Q.3Di.AF+F+G4";
/// Stands for the models that a screen will choose.
inline constexpr const char* kAutoModel = "auto";
inline constexpr const char* kTakesOneModel =
    "this command takes one -m, or one set of parts; esr cv and esr asr compare several";

/// Throws `InputError` unless `least <= value <= most`.
void require_range(const std::string& option, double value, double least, double most);

/// A file of parts, or a folder with an alignment for each.
struct PartitionOption {
    std::string path;
    Linkage linkage = Linkage::scaled;
};

struct InputFiles {
    FamilyOptions family;
    std::vector<std::string> models;  ///< Empty means `kDefaultModel`.
    ModelOptions model_options;
    bool fixed_branches = false;
    std::vector<PartitionOption> partitions;
    std::string path_3di;           ///< The same sequences as 3Di states, which become one more part.
    std::vector<Linkage> linkages;  ///< For those, where there are no `partitions`. Empty means free.
};

/// A family and its models, from files or from memory.
struct Inputs {
    Alignment alignment;
    Tree tree;                      ///< Without nodes, each model searches for its own.
    std::vector<Partition> models;  ///< A model named `kAutoModel` is replaced by a screen's choice.
    bool fixed_branches = false;
    ModelOptions model_options;      ///< Those that the models were read with.
    std::vector<InputName> sources;  ///< No workflow writes over these.
    /// Where the tree and the model are a store's fit. Whoever changes them must reset it.
    std::optional<Fit> fit;
    RootChoice root;                        ///< A store's.
    std::optional<FirstModel> first_model;  ///< Where the fit is of one of a store's later models.
    bool searched = false;                  ///< The tree is from a store's search.
    std::vector<Fit> other_fits;  ///< Beside `fit`: the same store's, for `reconstruct` to compare it with.
    bool by_default =
        false;  ///< No model was named, so a single `kDefaultModel` may get `kDefaultMixture` beside it.

    [[nodiscard]] bool leaves_model_open() const;

    /// For a workflow of one model. Throws `InputError` unless there is just that.
    void require_one_model() const;
    /// The same, for one that takes no parts.
    [[nodiscard]] const Model& only_model() const;
    [[nodiscard]] Problem problem(std::size_t model = 0) const {
        return {alignment, tree, models.at(model), fixed_branches};
    }
};

/// It finds the tree on which the candidates are compared, and is named `kAutoModel`.
Model screening_model(Alphabet alphabet);

/// Has each distinct model once, and notes how the files were read. Throws `InputError`.
Inputs read_inputs(const Context& context, const InputFiles& given);

/// A tree and a model with all their values: a store's fit, or files.
struct ProcessFiles {
    std::string store;
    std::string tree_path;
    std::optional<int> tree_number;
    std::string model;
    std::string definitions_path;
    std::vector<PartitionOption> partitions;  ///< One at most.

    [[nodiscard]] ModelOptions model_options() const { return {is_file(model), definitions_path}; }
    [[nodiscard]] std::vector<InputName> sources() const {
        return {{store, InputKind::store},
                {tree_path},
                {model, InputKind::model},
                {definitions_path},
                {partitions.empty() ? "" : partitions.front().path}};
    }
};

/// Without a store, the alignment has only the tips' names.
Inputs read_process(const Context& context, const ProcessFiles& files);

/// The tree alone.
Tree read_process_tree(const Context& context, const ProcessFiles& files);

/// The process's tree with its root and names. A store's fit gets those that `esr asr` gives it.
Tree rooted_process_tree(const Context& context, const Inputs& process, const RootChoice& root);

/// The tips' names with empty rows, for the options that name sequences.
Alignment tip_names(const Tree& tree);

}  // namespace esr::workflows
