#include "workflows/resume.hpp"

#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "engine/core/topology.hpp"
#include "engine/search/support.hpp"
#include "io/formats/text.hpp"
#include "io/store/fit_layout.hpp"
#include "workflows/output/rule.hpp"

namespace esr::workflows {
namespace {

constexpr std::size_t kLongestLabel = 64;
constexpr std::size_t kLongestStem = 32;

std::string tree_difference(const Tree& stored, const Tree& asked) {
    const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    if (stored.parent != asked.parent || stored.sequence != asked.sequence)
        return "the tree differs in topology, root or order of tips";
    if (!std::ranges::equal(stored.length, asked.length, same))
        return "the tree differs in its branch lengths";
    // A store from before comments were read lacks the labels that they give.
    if (stored.support.empty() && !asked.support.empty()) return "";
    return stored.label == asked.label && stored.support == asked.support ? ""
                                                                          : "the tree differs in its labels";
}

bool same_content(const Partition& a, const Partition& b) {
    return std::ranges::equal(partition_datasets("", a), partition_datasets("", b), {}, &Dataset::values,
                              &Dataset::values);
}

bool can_be_label(std::string_view text) {
    const auto awkward = [](unsigned char c) { return c == '/' || c == ',' || c < ' '; };
    if (text.size() > kLongestLabel || std::ranges::any_of(text, awkward) || !is_utf8(text)) return false;
    // A file in the working folder has no slash.
    for (std::string_view rest = text; !rest.empty();) {
        const std::string_view part = rest.substr(0, rest.find_first_of("+{}"));
        if (contains(part, ".") && is_file(part)) return false;
        rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    }
    return true;
}

/// As one of its models, or in a search or bootstrap, whose settings end with the model's checksum.
bool store_holds(const StoreReader& store, const std::vector<RunModel>& known, const Model& model) {
    const std::string sum = model_fingerprint(model);
    const auto is_model = [&](const RunModel& other) {
        // As in `label_for`, only a model that is not labelled by its name may have had another name.
        return (other.start.name == model.name || other.label != other.start.name) &&
               model_fingerprint(other.start) == sum;
    };
    if (std::ranges::any_of(known, is_model)) return true;
    for (const char* kind : {"search", "bootstrap", "fast_bootstrap"}) {
        const std::string settings =
            study_group(fmt::format("{}/{}/settings", kind, label_for("", {}, model)));
        if (store.has(settings) && store.text(settings).ends_with(sum)) return true;
    }
    return false;
}

}  // namespace

std::string alignment_difference(const Alignment& stored, const Alignment& asked) {
    if (stored.sequences() != asked.sequences() || stored.columns() != asked.columns()) {
        return fmt::format("the alignment has {} sequences by {} columns, and the store's {} by {}",
                           asked.sequences(), asked.columns(), stored.sequences(), stored.columns());
    }
    for (int row = 0; row < stored.sequences(); ++row) {
        if (stored.names[row] != asked.names[row]) {
            return fmt::format("the alignment's sequence {} is named {}, and the store's {}", row + 1,
                               quote(asked.names[row]), quote(stored.names[row]));
        }
        const auto [was, is] = std::ranges::mismatch(stored.rows[row], asked.rows[row]);
        if (was == stored.rows[row].end()) continue;
        return fmt::format("the alignment has {} in column {} of {}, and the store {}", *is,
                           was - stored.rows[row].begin() + 1, quote(stored.names[row]), *was);
    }
    return "";
}

void require_same_inputs(const std::string& store, const Run& stored, const Run& asked) {
    std::vector<std::string> differences{alignment_difference(stored.alignment, asked.alignment)};
    // A tree's tips follow the alignment's names, so other names would only be reported twice.
    if (stored.alignment.names == asked.alignment.names && stored.searched == asked.searched)
        differences.push_back(tree_difference(stored.tree, asked.tree));
    const auto compare = [&](const char* flag, bool was, bool is) {
        if (was != is)
            differences.push_back(fmt::format("the store was made {} {}", was ? "with" : "without", flag));
    };
    compare("a given tree", !stored.searched, !asked.searched);
    compare("--topology-refits", stored.topology_refits, asked.topology_refits);
    if (const Alphabet alphabet = stored.alignment.alphabet; alphabet != asked.alignment.alphabet)
        differences.push_back(fmt::format("the store was made with --alphabet {}", alphabet_name(alphabet)));
    if (stored.alignment.is_3di != asked.alignment.is_3di || stored.alignment.mates != asked.alignment.mates)
        differences.emplace_back("other columns hold 3Di states, or are paired with them");
    compare("--fixed-branches", stored.fixed_branches, asked.fixed_branches);
    compare("--exact", stored.exact, asked.exact);
    std::erase(differences, "");
    if (differences.empty()) return;
    refuse_store(fmt::format("{}: this store is from another run: {}", store, fmt::join(differences, "; ")));
}

std::string label_for(const std::string& store, const std::vector<RunModel>& known, const Partition& model) {
    if (model.has_parts()) {
        // Its name does not say which columns its parts have, so another of that name is no conflict.
        for (const RunModel& other : known)
            if (!other.posterior && same_content(other.start, model)) return other.label;
        if (std::ranges::count(known, model.name, &RunModel::label) == 0) return model.name;
        return fmt::format("{}-{:08x}", model.name, checksum(partition_datasets("", model)));
    }
    for (const RunModel& other : known) {
        if (other.start.name != model.name) continue;
        if (same_content(other.start, model)) return other.label;
        refuse_store(
            fmt::format("{}: this store is from another run: the model {} had other values, "
                        "so a file that defines it has changed, or --fixed-model has",
                        store, quote(model.name)));
    }
    std::string wanted = model.name;
    if (!can_be_label(wanted)) {
        // The same numbers under another path are the same model.
        for (const RunModel& other : known) {
            if (other.label != other.start.name && same_content(other.start, model)) return other.label;
        }
        wanted = fmt::format("{}-{:08x}", model_stem(model.name), checksum(partition_datasets("", model)));
    }
    std::string label = wanted;
    for (int copy = 2; std::ranges::count(known, label, &RunModel::label) > 0; ++copy)
        label = fmt::format("{}-{}", wanted, copy);
    return label;
}

std::string model_fingerprint(const Partition& model) {
    return fmt::format("model {:08x}", checksum(partition_datasets("", model)));
}

std::string model_stem(std::string_view text) {
    std::string kept;
    std::size_t part_start = 0;
    int depth = 0;
    for (const char c : text) {
        depth += c == '{' ? 1 : 0;
        if (depth == 0 && c == '/') kept.resize(part_start);
        if (depth == 0 && (is_letter(c) || is_digit(c) || contains("+._-", {&c, 1}))) kept += c;
        if (depth == 0 && c == '+') part_start = kept.size();
        depth -= c == '}' ? 1 : 0;
    }
    return kept.empty() ? "model" : kept.substr(0, kLongestStem);
}

Run run_inputs(const Problem& problem) {
    Run run{problem.alignment, problem.tree, problem.fixed_branches};
    run.searched = problem.tree.size() == 0;
    if (run.searched) run.tree = with_names(star_tree(run.alignment.sequences()), run.alignment);
    return run;
}

void claim_store(const Context& context, StoreWriter& store, const Run& inputs, const Datasets& extra) {
    const auto reader = store.reader();
    if (reader) {
        Run stored = read_run(*reader);
        const auto folds = [](auto& run) { return std::tie(run.exact, run.topology_refits); };
        const bool same_folds = folds(stored) == folds(inputs);
        // A search does not depend on how folds are refitted, so that is open until there is a model.
        if (stored.models.empty()) folds(stored) = folds(inputs);
        require_same_inputs(reader->path(), stored, inputs);
        if (same_folds) return;
    }
    Restructuring change{{"/input/family"}, input_datasets(inputs)};
    change.attributes = {{"/", "input_fingerprint", input_fingerprint(change.add)}};
    // The alignment is the same, and users may have attached its scales to their own data.
    if (reader)
        std::erase_if(change.add, [](const Dataset& one) { return one.path.starts_with("/alignment/"); });
    change.add.insert(change.add.end(), extra.begin(), extra.end());
    record_command(change, reader.get(), context.command);
    store.restructure(change);
}

bool has_first_readings(const StoreReader* store) {
    return store != nullptr && !store->has_attribute("/", "model_reading");
}

void keep_first_reading(const Context& context, const StoreReader* store, ModelOptions options, Model& model,
                        const std::function<bool(const Model&)>& holds) {
    constexpr std::size_t kClassesOfC60 = 60;
    if (!has_first_readings(store) ||
        (model.frequency_mode != FrequencyMode::counted_residues && model.classes.size() < kClassesOfC60))
        return;
    options.first_reading = true;
    Model first = read_model(model.name, options).model;
    if (model_fingerprint(first) == model_fingerprint(model) || !holds(first)) return;
    const char* change =
        first.frequency_mode != model.frequency_mode ? "+FC counted without gaps" : "C60's published weights";
    context.note(
        fmt::format("{}: keeping the values that {} had when this store was begun; a new store gets {}",
                    store->path(), model.name, change));
    model = std::move(first);
}

void keep_first_readings(const Context& context, const StoreReader* store, const ModelOptions& options,
                         std::vector<Partition>& models) {
    for (Partition& partition : models) {
        if (partition.has_parts()) continue;
        Model& model = partition.model();
        keep_first_reading(context, store, options, model, [&](const Model& first) {
            const std::vector<RunModel> known = read_run(*store).models;
            return !store_holds(*store, known, model) && store_holds(*store, known, first);
        });
    }
}

}  // namespace esr::workflows
