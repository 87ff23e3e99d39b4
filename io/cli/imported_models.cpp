#include "io/cli/imported_models.hpp"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>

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
bool store_holds(const StoreReader& store, const Model& model) {
    const std::uint32_t sum = model_checksum(model);
    for (const std::string& label : store.list("/models")) {
        const std::string group = start_group(label);
        if (store.has_record(group) && model_checksum(read_model(store, group)) == sum) return true;
    }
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

void keep_stored_readings(const StoreReader* store, ModelOptions options, std::vector<Problem>& problems) {
    if (store == nullptr) return;
    options.first_reading = true;
    for (Problem& problem : problems) {
        const std::string& text = problem.model.name;
        std::error_code unknown;
        const bool may_differ =
            problem.model.frequency_mode == FrequencyMode::counted_residues ||
            (problem.model.classes.size() > 1 && std::filesystem::is_regular_file(text, unknown));
        if (!may_differ) continue;
        Model first = read_model(text, options).model;
        if (model_checksum(first) == model_checksum(problem.model) || !store_holds(*store, first)) continue;
        note(fmt::format("{}: keeping the values that {} had when this store was begun; a new store gets {}",
                         store->path(), text,
                         first.frequency_mode != problem.model.frequency_mode ? "+FC counted without gaps"
                                                                              : "C60's published weights"));
        problem.model = std::move(first);
    }
}

}  // namespace esr
