#include "io/formats/model/model_string.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "engine/core/error.hpp"
#include "io/formats/model/imported_fit.hpp"
#include "io/formats/paths.hpp"

namespace esr::inline formats::inline model {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> read_if_file(const fs::path& path) {
    if (!is_file(path)) return std::nullopt;
    return read_text(path.string(), kMaxModelFileBytes);
}

/// A fit names its matrix file as it was typed, often on another machine.
std::optional<std::string> read_beside(const fs::path& fit, const fs::path& name) {
    const fs::path beside = fit.parent_path() / name.filename();
    for (const fs::path& path : {fit.parent_path() / name, name, beside, fs::path(beside) += ".paml"}) {
        if (std::optional<std::string> text = read_if_file(path)) return text;
    }
    return std::nullopt;
}

std::optional<ModelInput> read_fit(const std::string& path, ModelContext context, bool hold) {
    const std::optional<std::string> text = read_if_file(path);
    if (!text) return std::nullopt;
    context.find_file = [&](const std::string& name) { return read_beside(path, name); };
    context.missing_matrix_advice = " If it was a matrix file, put a copy beside this one.";
    std::optional<ImportedFit> fit = import_fit({*text, path}, context, hold);
    if (!fit) return std::nullopt;
    const std::string note = fmt::format("{}: {} the values of its model {}", path,
                                         hold ? "holding fixed" : "starting from", quote(fit->outline));
    return ModelInput{std::move(fit->model), fit->has_tree, {note}, read_reported_result({*text, path})};
}

}  // namespace

ModelInput read_model(const std::string& text, const ModelOptions& options) {
    ModelContext context{.find_file = read_if_file, .first_reading = options.first_reading};
    if (!options.definitions_path.empty()) {
        const std::string definitions = read_text(options.definitions_path, kMaxModelFileBytes);
        context.definitions = parse_definitions({definitions, options.definitions_path});
    }
    const Source source{text, "model " + quote(text), false};
    ModelInput input;
    // The string comes first, so that a stray file called LG+G4 changes nothing.
    try {
        input.model = parse_model_text(source, text, context);
    } catch (const InputError&) {
        std::optional<ModelInput> imported = read_fit(text, context, options.hold_imported);
        if (!imported) throw;
        input = std::move(*imported);
    }
    if (options.hold_imported && needs_estimates(input.model)) {
        source.fail("--fixed-model needs values to hold: give them in braces, or give -m a report");
    }
    input.model.name = text;
    return input;
}

PartModelReader part_model_reader(const std::string& path, bool is_fit, const ModelOptions& options) {
    ModelContext context{.find_file = [path](const std::string& name) { return read_beside(path, name); }};
    for (const std::string& file : {options.definitions_path, path}) {
        if (file.empty() || (file == path && !is_file(path))) continue;
        const std::string text = read_text(file);
        if (file != path || contains(upper(text), "BEGIN MODELS"))
            context.definitions.merge(parse_definitions({text, file}));
    }
    return
        [context, is_fit, hold = options.hold_imported](const std::string& text, const std::string& place) {
            const Source source{text, fmt::format("{}: model {}", place, quote(text)), false};
            Model model = parse_model_text(source, text, context);
            if (hold && needs_estimates(model))
                source.fail("--fixed-model needs values to hold: give them in braces");
            if (is_fit && !hold) free_listed_values(source, text, model);
            model.name = text;
            return model;
        };
}

Model parse_model(const std::string& text) { return read_model(text, {}).model; }

}  // namespace esr::inline formats::inline model
