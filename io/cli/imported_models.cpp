#include "io/cli/imported_models.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/core/error.hpp"
#include "engine/core/thread_executor.hpp"
#include "io/cli/command.hpp"
#include "io/formats/imported_fit.hpp"
#include "io/store/fit_layout.hpp"
#include "io/store/resume.hpp"
#include "io/store/task_rows.hpp"

namespace esr {
namespace {

std::uint32_t model_checksum(const Model& model) { return checksum(model_datasets("", model)); }

/// As one of its models, or in a search or bootstrap, whose settings end with the model's checksum.
bool store_holds(const StoreReader& store, const std::vector<StoredModel>& known, const Model& model) {
    const std::uint32_t sum = model_checksum(model);
    const auto is_model = [&](const StoredModel& other) {
        // As in `label_for`, only a model that is not labelled by its name may have had another name.
        return (other.start.name == model.name || other.label != other.start.name) &&
               model_checksum(other.start) == sum;
    };
    if (std::ranges::any_of(known, is_model)) return true;
    for (const char* kind : {"search", "bootstrap"}) {
        const std::string settings =
            study_group(fmt::format("{}/{}/settings", kind, label_for("", {}, model)));
        if (store.has(settings) && store.text(settings).ends_with(fmt::format("model {:08x}", sum)))
            return true;
    }
    return false;
}

}  // namespace

void check_against_report(const ModelInput& input, const Alignment& alignment) {
    if (!input.reported) return;
    const std::string& report = input.model.name;
    std::optional<ReportedData> data = find_reported_data(*input.reported, alignment);
    if (!data) {
        note(report +
             ": its names or counts of sites are not this alignment's, so its likelihood cannot be checked");
        return;
    }
    Problem problem{std::move(data->alignment), std::move(data->tree), input.model, true};
    hold_values(problem.model);
    const double ours = fit(*thread_executor(1), problem).log_likelihood;
    const double theirs = input.reported->log_likelihood;
    // The four decimals of a report cost about 2e-5 of the log-likelihood at most.
    if (std::abs(ours - theirs) <= 1 + 1e-4 * std::abs(theirs)) return;
    throw InputError(fmt::format(
        "{0}: it reports a log-likelihood of {1:.2f}, but the model that it prints gives {2:.2f} on its own "
        "tree. Either its run had values that it does not print, such as those of +F{{...}} or another "
        "matrix "
        "file, or the alignment has changed since. Give -m the model as IQ-TREE was given it, and the tree "
        "with "
        "-t {0}",
        report, theirs, ours));
}

bool has_first_readings(const StoreReader& store) { return !store.has_attribute("/", "model_reading"); }

std::optional<Model> first_reading(const Model& model, ModelOptions options) {
    constexpr std::size_t kClassesOfC60 = 60;
    if (model.frequency_mode != FrequencyMode::counted_residues && model.classes.size() < kClassesOfC60)
        return std::nullopt;
    options.first_reading = true;
    Model first = read_model(model.name, options).model;
    if (model_checksum(first) == model_checksum(model)) return std::nullopt;
    return first;
}

void take_first_reading(const std::string& store, Model first, Model& model) {
    note(fmt::format("{}: keeping the values that {} had when this store was begun; a new store gets {}",
                     store, model.name,
                     first.frequency_mode != model.frequency_mode ? "+FC counted without gaps"
                                                                  : "C60's published weights"));
    model = std::move(first);
}

void keep_stored_readings(const StoreReader* store, const ModelOptions& options,
                          std::vector<Problem>& problems) {
    if (store == nullptr || !has_first_readings(*store)) return;
    const std::vector<StoredModel> known = read_run(*store).models;
    for (Problem& problem : problems) {
        if (store_holds(*store, known, problem.model)) continue;
        std::optional<Model> first = first_reading(problem.model, options);
        if (first && store_holds(*store, known, *first))
            take_first_reading(store->path(), std::move(*first), problem.model);
    }
}

}  // namespace esr
