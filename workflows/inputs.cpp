#include "workflows/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/core/error.hpp"
#include "engine/simulate/evolve.hpp"
#include "io/formats/model/imported_fit.hpp"
#include "io/formats/model/partition_file.hpp"
#include "io/formats/tree/tree_file.hpp"
#include "models/library.hpp"
#include "models/vectors.hpp"
#include "workflows/parts/partitions.hpp"
#include "workflows/summarise.hpp"

namespace esr::workflows {
namespace {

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

/// As `read_parts`, for a family of one alphabet under models for all its columns.
PartedFamily read_whole(const Context& context, FamilyOptions options, const ModelOptions& model_options,
                        std::vector<Model> models) {
    if (options.alignment_path.empty()) throw InputError("give an alignment with -s");
    const auto for_3di = std::ranges::find_if(models, is_3di_model);
    if (for_3di != models.end() && !options.reading.alphabet_declared &&
        options.alphabet == Alphabet::protein) {
        context.note(fmt::format(
            "{} is a 3Di model, so the letters are taken as 3Di states; --alphabet protein says otherwise",
            quote(for_3di->name)));
        options.alphabet = Alphabet::three_di;
        options.reading.alphabet_declared = true;
    }
    const bool by_default = models.empty();
    if (by_default)
        models = {read_model(options.alphabet == Alphabet::three_di ? kDefault3diModel : kDefaultModel,
                             model_options)
                      .model};
    for (Model& model : models)
        if (model.name == kAutoModel) model = screening_model(options.alphabet);
    PartedFamily read{read_family(options), {models.begin(), models.end()}, {}, by_default};
    std::ranges::for_each(read.family.notes, context.note);
    return read;
}

Inputs read_parted_process(const Context& context, ProcessFiles files) {
    const PartitionOption& option = files.partitions.front();
    if (files.tree_path.empty() && reported_linkage(option.path)) files.tree_path = option.path;
    // Each part then has its own tree in the file, and the first gives the topology.
    if (option.linkage == Linkage::free && !files.tree_number) files.tree_number = 1;
    const Tree tree = read_process_tree(context, files);
    std::optional<Model> model;
    if (!files.model.empty()) model = read_model(files.model, files.model_options()).model;
    const Partition partition = read_process_parts(files, tree, model);
    std::set<std::string> noted;
    for (const Model& own : partition.models)
        if (noted.insert(own.name).second) note_free_values(context, own);
    return {tip_names(tree), tree, {partition}, false, files.model_options(), files.sources()};
}

}  // namespace

void require_range(const std::string& option, double value, double least, double most) {
    if (!(value >= least && value <= most))
        throw InputError(fmt::format("{} must be from {} to {}", option, least, most));
}

void Inputs::require_one_model() const {
    if (models.size() != 1) throw InputError(kTakesOneModel);
}

const Model& Inputs::only_model() const {
    require_one_model();
    if (models.front().has_parts())
        throw InputError("this command takes one model for all columns, and no parts");
    return models.front().model();
}

bool Inputs::leaves_model_open() const {
    return by_default && models.size() == 1 && has_model(models.front(), kDefaultModel);
}

Model screening_model(Alphabet alphabet) {
    Model model = parse_model(alphabet == Alphabet::three_di ? kDefault3diModel : "LG+G4");
    model.name = kAutoModel;
    return model;
}

Inputs read_inputs(const Context& context, const InputFiles& given) {
    const StopScope scope(context.stop);
    InputFiles files = given;
    FamilyOptions& options = files.family;
    const auto offer_tree = [&](const std::string& report) {
        if (options.own_tree == OwnTree::ignored || !options.tree_path.empty()) return;
        options.tree_path = report;
        context.note(report + ": using its tree, as there is no -t");
    };
    std::vector<ModelInput> parsed;
    std::set<std::string> seen;
    for (const std::string& text : files.models) {
        const bool is_auto = options.own_tree != OwnTree::required && equals_any_case(text, kAutoModel);
        if (!seen.insert(is_auto ? kAutoModel : text).second) continue;
        if (is_auto) {
            parsed.push_back({screening_model(Alphabet::protein)});
            continue;
        }
        try {
            parsed.push_back(read_model(text, files.model_options));
        } catch (const InputError&) {
            const std::optional<Linkage> linkage = reported_linkage(text);
            if (!linkage) throw;
            files.partitions.push_back({text, *linkage});
            continue;
        }
        std::ranges::for_each(parsed.back().notes, context.note);
        if (parsed.back().has_tree) offer_tree(text);
    }
    for (const PartitionOption& option : files.partitions)
        if (reported_linkage(option.path)) offer_tree(option.path);
    std::vector<Model> models = vector_of(parsed, &ModelInput::model);

    const bool has_parts = !files.partitions.empty() || !files.path_3di.empty();
    if (!has_parts && !files.linkages.empty()) throw InputError("--linking needs --3di");
    PartedFamily read = has_parts ? read_parts(context, files, options, models)
                                  : read_whole(context, options, files.model_options, models);
    Family& family = read.family;
    const auto is_trees_report = [&](const std::string& text) { return same_file(text, options.tree_path); };
    if (family.tree_from_report && std::ranges::none_of(files.models, is_trees_report) &&
        std::ranges::none_of(files.partitions, is_trees_report, &PartitionOption::path))
        context.note(options.tree_path +
                     ": -t takes only its tree, and its model is not used; give it to -m for that");
    if (family.tree.size() == 0 && (files.fixed_branches || options.tree_number || options.common_names))
        throw InputError("--fixed-branches, --tree-number and --common-names need a tree: give one with -t");
    if (files.fixed_branches) require_lengths(family.tree);
    for (const ModelInput& input : parsed) check_against_report(context, input, family.alignment);

    Inputs inputs{std::move(family.alignment), std::move(family.tree), std::move(read.partitions),
                  files.fixed_branches,        files.model_options,    std::move(read.sources)};
    inputs.by_default = read.by_default;
    inputs.sources.insert(
        inputs.sources.end(),
        {{options.alignment_path}, {options.tree_path}, {files.model_options.definitions_path}});
    for (const std::string& text : files.models) inputs.sources.push_back({text, InputKind::model});
    return inputs;
}

Tree read_process_tree(const Context& context, const ProcessFiles& files) {
    if (files.tree_path.empty() || !files.store.empty())
        throw InputError("give this model a tree with -t, and no store");
    const std::string text = read_text(files.tree_path);
    return read_bare_tree({text, files.tree_path}, files.tree_number, context.note);
}

Inputs read_process(const Context& context, const ProcessFiles& files) {
    if (files.partitions.size() > 1) throw InputError("a simulation takes one of -q, -p and -Q");
    if (!files.store.empty()) {
        if (!files.partitions.empty())
            throw InputError("a store has its own parts: give it, or -t with the parts' file");
        if (!files.tree_path.empty() || files.tree_number)
            throw InputError("a store has its own tree: give it or -t");
        Inputs inputs = read_fitted(context, files.store, files.model);
        inputs.sources = files.sources();
        return inputs;
    }
    if (!files.partitions.empty()) return read_parted_process(context, files);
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
