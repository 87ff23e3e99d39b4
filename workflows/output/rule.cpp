#include "workflows/output/rule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "engine/core/error.hpp"
#include "io/formats/shell.hpp"
#include "io/formats/text.hpp"

namespace esr::workflows::inline output {
namespace {

namespace fs = std::filesystem;

/// A model string may be a file's name, or hold some, as in my.paml+G4. A name may itself hold a sign.
std::vector<std::string> names_in_model(const std::string& model) {
    constexpr const char* kSigns = "+*{},:";
    std::vector<std::string> names{model};
    for (std::size_t start = 0; start < model.size();) {
        const std::size_t end = std::min(model.find_first_of(kSigns, start), model.size());
        names.push_back(model.substr(start, end - start));
        if (start > 0 && end < model.size()) names.push_back(model.substr(0, end));
        start = end + 1;
    }
    return names;
}

/// A requeued job repeats its command, and would never end if it started again each time.
bool is_requeued() {
    const char* count = std::getenv("SLURM_RESTART_COUNT");
    return count != nullptr && to_count(count).value_or(0) > 0;
}

}  // namespace

void refuse_store(const std::string& cause) {
    throw InputError(fmt::format("{}. It is left as it is; {}", cause, kOtherNameOrRedo));
}

Output Output::sparing(const std::vector<InputName>& more) const {
    Output output = *this;
    std::ranges::copy(more, std::back_inserter(output.inputs));
    return output;
}

Output Output::sparing(const std::vector<std::string>& names, InputKind kind) const {
    Output output = *this;
    for (const std::string& name : names) output.inputs.push_back({name, kind});
    return output;
}

bool Output::is_input(const std::string& file) const {
    if (!is_file(file)) return false;
    const auto is_named = [&](const std::string& name) { return same_file(name, file); };
    return std::ranges::any_of(inputs, [&](const InputName& input) {
        if (is_named(input.name)) return true;
        if (input.kind == InputKind::model) return std::ranges::any_of(names_in_model(input.name), is_named);
        return input.kind == InputKind::folder && same_file(input.name, fs::absolute(file).parent_path()) &&
               !is_hdf5_file(file);
    });
}

void Output::refuse_input(const std::string& file) const {
    if (is_input(file)) throw InputError(file + " is an input, and would be overwritten: choose another -o");
}

void Output::refuse_source(const std::string& file, bool own) const {
    for (const auto& [store, kind] : inputs) {
        if (kind != InputKind::store || store.empty()) continue;
        const std::string history = StoreReader(store).attribute("/", "history");
        if (own && fs::last_write_time(file) > fs::last_write_time(store)) continue;
        // The history does not say where its commands ran. Most run here, or beside the store.
        const fs::path folder = fs::path(store).parent_path();
        for (const std::string& word : shell_words(history)) {
            for (const std::string& name : names_in_model(word.substr(word.find('=') + 1))) {
                if (!same_file(folder / name, file) && (own || !same_file(name, file))) continue;
                throw InputError(
                    fmt::format("{} is an input of the store {}, and would be overwritten: choose another -o",
                                file, store));
            }
        }
    }
}

std::unique_ptr<StoreWriter> Output::open_store(const Context& context, const std::string& file) const {
    refuse_input(file);
    if (!is_file(file)) return std::make_unique<StoreWriter>(file);
    if (redo && !(is_requeued() && is_hdf5_file(file))) {
        refuse_source(file);
        context.note(file + " starts again from nothing, as --redo asks");
        return std::make_unique<StoreWriter>(file, StoreWriter::Existing::replace);
    }
    if (redo) context.note("the job was requeued, so it goes on with " + file + " in spite of --redo");
    try {
        return std::make_unique<StoreWriter>(file);
    } catch (const InputError& error) {
        refuse_store(error.what());
    }
}

}  // namespace esr::workflows::inline output
