#include "workflows/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/core/error.hpp"
#include "engine/simulate/evolve.hpp"
#include "io/formats/model/imported_fit.hpp"
#include "io/formats/tree/tree_file.hpp"
#include "workflows/summarise.hpp"

namespace esr::workflows {
namespace {

/// It finds the tree on which the candidates are compared.
Model screening_model(Alphabet alphabet) {
    if (alphabet == Alphabet::three_di)
        throw InputError("-m auto screens amino-acid models: with --alphabet 3di, give -m a 3Di matrix file");
    Model model = parse_model("LG+G4");
    model.name = kAutoModel;
    return model;
}

void require_lengths(const Tree& tree) {
    const auto missing = std::count_if(tree.length.begin(), tree.length.end() - 1,
                                       [](double length) { return std::isnan(length); });
    if (missing == 0) return;
    throw InputError(
        fmt::format("--fixed-branches needs a length on every branch, but {} of the tree's {} have none",
                    missing, tree.size() - 1));
}

/// A report does not print all that its model may have held. So where it is of this alignment, this
/// computes its likelihood again, and throws `InputError` if that is far from the one reported.
void check_against_report(const Context& context, const ModelInput& input, const Alignment& alignment) {
    if (!input.reported) return;
    const std::string& report = input.model.name;
    std::optional<ReportedData> data = find_reported_data(*input.reported, alignment);
    if (!data) {
        context.note(fmt::format(
            "{}: its names or counts of sites are not this alignment's, so its likelihood cannot be checked",
            report));
        return;
    }
    Problem problem{std::move(data->alignment), std::move(data->tree), input.model, true};
    hold_values(problem.partition.model());
    const double ours = fit_model(inline_executor(), problem).log_likelihood;
    const double theirs = input.reported->log_likelihood;
    // The four decimals of a report cost about 2e-5 of the log-likelihood at most.
    if (std::abs(ours - theirs) <= 1 + 1e-4 * std::abs(theirs)) return;
    throw InputError(fmt::format(
        "{0}: it reports a log-likelihood of {1:.2f}, but the model that it prints gives {2:.2f} on its own "
        "tree. Either its run had values that it does not print, such as those of +F{{...}} or another "
        "matrix file, or the alignment has changed since. Give -m the model as IQ-TREE was given it, and the "
        "tree with -t {0}",
        report, theirs, ours));
}

/// With no data to fit, a free parameter stays where a fit would start.
void note_free_values(const Context& context, const Model& model) {
    const SiteRates& rates = model.site_rates;
    std::string values;
    const auto add = [&](bool is_free, const std::string& value) {
        if (is_free) values += (values.empty() ? "" : ", ") + value;
    };
    add(rates.estimate_shape,
        rates.kind == RateKind::free_rate ? "default rates" : fmt::format("alpha = {}", rates.alpha));
    add(rates.estimate_invariable, fmt::format("an invariable fraction of {}", rates.invariable));
    add(model.frequency_mode != FrequencyMode::fixed, "the matrix's own frequencies");
    add(model.estimate_exchangeabilities, "default exchangeabilities");
    add(model.estimate_class_weights, "default weights of the classes");
    if (values.empty()) return;
    context.note(
        fmt::format("{}: with no data to fit, taking {}; give values as in LG+G4{{0.5}}, or a fitted store",
                    model.name, values));
}

}  // namespace

void require_range(const std::string& option, double value, double least, double most) {
    if (!(value >= least && value <= most))
        throw InputError(fmt::format("{} must be from {} to {}", option, least, most));
}

void Inputs::require_one_model() const {
    if (models.size() != 1) throw InputError(kTakesOneModel);
}

Inputs read_inputs(const Context& context, const InputFiles& files) {
    const StopScope scope(context.stop);
    const std::vector<std::string>& models = files.models;
    FamilyOptions options = files.family;
    if (options.alphabet == Alphabet::three_di && models.empty()) {
        throw InputError(
            "the default model is for amino acids: with --alphabet 3di, give -m a 3Di matrix file");
    }
    std::vector<ModelInput> parsed;
    std::set<std::string> seen;
    for (const std::string& text : models.empty() ? std::vector<std::string>{kDefaultModel} : models) {
        if (options.own_tree != OwnTree::required && equals_any_case(text, kAutoModel)) {
            if (seen.insert(kAutoModel).second) parsed.push_back({screening_model(options.alphabet)});
            continue;
        }
        if (!seen.insert(text).second) continue;
        ModelInput input = read_model(text, files.model_options);
        for (const std::string& line : input.notes) context.note(line);
        if (input.has_tree && options.own_tree != OwnTree::ignored && options.tree_path.empty()) {
            options.tree_path = text;
            context.note(text + ": using its tree, as there is no -t");
        }
        parsed.push_back(std::move(input));
    }
    const Family read = read_family(options);
    for (const std::string& line : read.notes) context.note(line);
    const auto is_trees_report = [&](const std::string& text) { return same_file(text, options.tree_path); };
    if (read.tree_from_report && std::ranges::none_of(models, is_trees_report))
        context.note(options.tree_path +
                     ": -t takes only its tree, and its model is not used; give it to -m for that");
    if (read.tree.size() == 0 && (files.fixed_branches || options.tree_number || options.common_names))
        throw InputError("--fixed-branches, --tree-number and --common-names need a tree: give one with -t");
    if (files.fixed_branches) require_lengths(read.tree);

    Inputs inputs{read.alignment, read.tree, {}, files.fixed_branches, files.model_options};
    inputs.by_default = models.empty();
    inputs.sources = {{options.alignment_path}, {options.tree_path}, {files.model_options.definitions_path}};
    for (const std::string& text : models) inputs.sources.push_back({text, InputKind::model});
    for (ModelInput& input : parsed) {
        check_against_report(context, input, read.alignment);
        inputs.models.push_back(std::move(input.model));
    }
    return inputs;
}

Tree read_process_tree(const Context& context, const ProcessFiles& files) {
    if (files.tree_path.empty() || !files.store.empty())
        throw InputError("give this model a tree with -t, and no store");
    const std::string text = read_text(files.tree_path);
    return read_bare_tree({text, files.tree_path}, files.tree_number, context.note);
}

Inputs read_process(const Context& context, const ProcessFiles& files) {
    if (!files.store.empty()) {
        if (!files.tree_path.empty() || files.tree_number)
            throw InputError("a store has its own tree: give it or -t");
        Inputs inputs = read_fitted(context, files.store, files.model);
        inputs.sources = files.sources();
        return inputs;
    }
    if (files.model.empty())
        throw InputError("give a tree with -t and a model with -m, or a store of esr cv");
    const ModelInput input = read_model(files.model, files.model_options());
    for (const std::string& line : input.notes) context.note(line);
    ProcessFiles with_tree = files;
    if (input.has_tree && files.tree_path.empty()) with_tree.tree_path = files.model;
    const Tree tree = read_process_tree(context, with_tree);
    note_free_values(context, input.model);
    return {tip_names(tree), tree, {input.model}, false, files.model_options(), files.sources()};
}

Tree rooted_process_tree(const Context& context, const Inputs& process, const RootChoice& root) {
    return process.fit ? rooted_tree(context, process.tree, root, process.first_model)
                       : rooted_true_tree(context, process.tree, root);
}

Alignment tip_names(const Tree& tree) { return tip_alignment(tree, History(tree.size())); }

}  // namespace esr::workflows
