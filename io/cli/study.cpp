#include "io/cli/study.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>

#include "engine/core/error.hpp"
#include "io/cli/imported_models.hpp"
#include "io/cli/json_output.hpp"
#include "io/cli/progress.hpp"
#include "io/cli/text_output.hpp"
#include "io/formats/tree_file.hpp"
#include "io/store/task_rows.hpp"
#include "io/store/verdict.hpp"

namespace esr {
namespace {

/// With no data to fit, a free parameter stays where a fit would start.
void note_free_values(const Model& model) {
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
    note(fmt::format("{}: with no data to fit, taking {}; give values as in LG+G4{{0.5}}, or a fitted store",
                     model.name, values));
}

}  // namespace

void StudyOutput::declare(Options& options, const std::string& study, const std::string& help,
                          const std::string& value_name) {
    options.push_back({"-o,--output", &path, value_name, help});
    options.push_back({"--json", &json, "", "Print JSON, with every value at full precision"});
    rule.declare(options, study);
}

bool StudyOutput::has_first_readings() {
    if (path.empty()) return false;
    if (!store_) store_ = rule.open_store(path);
    const auto reader = store_->reader();
    return reader && esr::has_first_readings(*reader);
}

void StudyOutput::keep_stored_reading(Model& model, const ModelOptions& options) {
    if (!has_first_readings()) return;
    if (std::optional<Model> first = first_reading(model, options))
        take_first_reading(path, std::move(*first), model);
}

void StudyOutput::begin(const std::string& settings, const Bytes& context) {
    settings_ = fmt::format("{} (inputs {:08x})", settings, checksum(context.data(), context.size()));
    if (path.empty()) return;
    if (!store_) store_ = rule.open_store(path);
    begin_study(*store_, rule.command(), settings_, command_line());
}

RunTasks StudyOutput::runner(const std::string& unit) {
    return [this, unit](Job& job, const TaskTable& table, const Job::MakeTask& make_task) {
        TaskRows rows(store_.get(), {table.name, settings_, table.count, table.width, table.description},
                      command_line());
        const std::vector<std::size_t> missing = rows.missing();
        if (missing.empty()) return rows.rows();
        Progress progress(table.name, table.count, table.count - missing.size(), unit);
        rows.saving([&] {
            job.run(
                missing.size(), [&](std::size_t index) { return make_task(missing[index]); },
                [&](std::size_t index, const Bytes& result) {
                    rows.put(missing[index], row_of(result));
                    progress.advance();
                });
        });
        return rows.rows();
    };
}

void StudyOutput::finish(std::vector<Section> sections) {
    const Findings findings{rule.command(), std::move(sections)};
    if (store_) write_findings(*store_, findings);
    store_.reset();
    print_findings(findings, json);
}

void print_findings(const Findings& findings, bool json) {
    std::cout << (json ? findings_json(findings) : findings_text(findings));
}

Tree read_bare_tree(const Source& source, std::optional<int> number) {
    std::vector<std::string> notes;
    Tree tree = require_tree(source, number, notes);
    for (const std::string& line : notes) note(line);
    if (tree.size() < 2) source.fail("the tree has no branch");
    int tips = 0;
    int negative = 0;
    for (int node = 0; node < tree.root(); ++node) {
        const std::string& name = tree.label[node];
        if (std::isnan(tree.length[node])) {
            source.fail("every branch needs a length, but there is none above " +
                        (name.empty() ? "an unnamed node" : quote(name)));
        }
        negative += tree.length[node] < 0 ? 1 : 0;
        tree.length[node] = std::max(0.0, tree.length[node]);
        if (!tree.is_tip(node)) continue;
        if (!is_utf8(name) || std::ranges::any_of(name, [](unsigned char c) { return c < ' ' && c != '\t'; }))
            source.fail("the name " + quote(name) + " is not printable UTF-8");
        tree.sequence[node] = tips++;
    }
    if (negative > 0) note(fmt::format("negative branch lengths, which count as zero: {}", negative));
    return tree;
}

Alignment tip_names(const Tree& tree) { return tip_alignment(tree, History(tree.size())); }

void ProcessOptions::declare(Options& options, const std::string& model_help) {
    options.push_back(
        {"store", &store, "RUN.h5", "Take the fitted tree and model from this store of esr cv"});
    options.push_back({"-t,--tree", &tree_path, "FILE", "Or this tree, with a length on every branch"});
    options.push_back({"--tree-number", &tree_number, "N", "Which tree of a file of several, from 1"});
    options.push_back({"-m,--model", &model, "MODEL", model_help});
    options.push_back(
        {"--mdef", &definitions_path, "FILE", "NEXUS definitions of profiles and models that -m may name"});
}

Tree ProcessOptions::read_tree() const {
    if (tree_path.empty() || !store.empty()) throw InputError("give this model a tree with -t, and no store");
    const std::string text = read_text(tree_path);
    return read_bare_tree({text, tree_path}, tree_number);
}

ModelOptions ProcessOptions::model_options() const {
    std::error_code no_file;
    return {std::filesystem::is_regular_file(model, no_file), definitions_path};
}

ProcessOptions::Process ProcessOptions::read() const {
    if (!store.empty()) {
        if (!tree_path.empty() || tree_number) throw InputError("a store has its own tree: give it or -t");
        const Summary summary = summarise(StoreReader(store));
        const StoredModel& chosen = summary.run.models[choose_model(summary, model)];
        if (!chosen.fit) throw InputError(chosen.label + " is not fitted yet");
        if (model.empty() && summary.run.models.size() > 1) note(choice_note(summary));
        return {chosen.fit->tree, chosen.fit->model, summary.run.alignment};
    }
    if (model.empty()) throw InputError("give a tree with -t and a model with -m, or a store of esr cv");
    const ModelInput input = read_model(model, model_options());
    for (const std::string& line : input.notes) note(line);
    ProcessOptions files = *this;
    if (input.has_tree && tree_path.empty()) files.tree_path = model;
    const Tree tree = files.read_tree();
    note_free_values(input.model);
    return {tree, input.model, tip_names(tree)};
}

void require_range(const std::string& option, double value, double least, double most) {
    if (!(value >= least && value <= most))
        throw InputError(fmt::format("{} must be from {} to {}", option, least, most));
}

Field& TableBuilder::field(Field wanted) {
    const auto found = std::ranges::find(fields, wanted.name, &Field::name);
    return found != fields.end() ? *found : fields.emplace_back(std::move(wanted));
}

void TableBuilder::text(const std::string& name, const std::string& heading, std::string value) {
    using Texts = std::vector<std::string>;
    std::get<Texts>(field({name, heading, "", Texts()}).values).push_back(std::move(value));
}

void TableBuilder::number(const std::string& name, const std::string& heading, double value, int decimals) {
    std::get<std::vector<double>>(field({name, heading, "", {}, decimals}).values).push_back(value);
}

void TableBuilder::estimate(const std::string& name, const std::string& heading,
                            std::span<const double> values, int decimals) {
    const Estimate found = estimate_mean(values);
    number(name, heading, found.mean, decimals);
    number(name + "_margin", heading.empty() ? "" : "±", found.high - found.mean, decimals);
}

void TableBuilder::calibration(const std::string& series, const BinnedScores& bins) {
    for (const TruthScore& bin : bins) {
        if (bin.residues == 0) continue;
        text("series", "", series);
        number("residues", "", bin.residues, 0);
        number("average_probability", "", bin.average_probability());
        number("fraction_correct", "", bin.fraction_correct());
    }
}

}  // namespace esr
