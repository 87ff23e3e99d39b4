#include "io/cli/output_rule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "engine/core/error.hpp"
#include "io/formats/text.hpp"

namespace esr {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> kInputValues{"FILE", "FASTA", "PATH", "MODEL", "RUN.h5"};

std::vector<std::string> values_of(const Option& option) {
    if (const auto* one = std::get_if<std::string*>(&option.target)) return {**one};
    if (const auto* several = std::get_if<std::vector<std::string>*>(&option.target)) return **several;
    return {};
}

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

bool same_file(const fs::path& a, const fs::path& b) {
    std::error_code absent;
    return fs::equivalent(a, b, absent);
}

/// The words of commands that were quoted for a shell.
std::vector<std::string> shell_words(std::string_view text) {
    std::vector<std::string> words(1);
    bool quoted = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '\'') {
            quoted = !quoted;
        } else if (!quoted && is_blank(text[at])) {
            words.emplace_back();
        } else {
            if (!quoted && text[at] == '\\' && at + 1 < text.size()) ++at;
            words.back() += text[at];
        }
    }
    return words;
}

/// A requeued job repeats its command, and would never end if it started again each time.
bool is_requeued() {
    const char* count = std::getenv("SLURM_RESTART_COUNT");
    return count != nullptr && to_count(count).value_or(0) > 0;
}

}  // namespace

void OutputRule::declare(Options& options, std::string command) {
    command_ = std::move(command);
    for (const Option& option : options) {
        if (!option.names.starts_with("-o,") && std::ranges::count(kInputValues, option.value_name) > 0)
            inputs_.push_back(option);
    }
    options.push_back(
        {"--redo", &redo_, "", "Replace whatever is in the way of -o, but no input; a store starts again"});
}

bool OutputRule::is_input(const std::string& path) const {
    std::error_code absent;
    if (!fs::is_regular_file(path, absent)) return false;
    const auto is_named = [&](const std::string& name) { return same_file(name, path); };
    for (const Option& option : inputs_) {
        for (const std::string& value : values_of(option)) {
            if (is_named(value)) return true;
            if (option.value_name == "MODEL" && std::ranges::any_of(names_in_model(value), is_named))
                return true;
            const bool in_folder =
                option.value_name == "PATH" && same_file(value, fs::absolute(path).parent_path());
            if (in_folder && !is_hdf5_file(path)) return true;
        }
    }
    return false;
}

void OutputRule::refuse_input(const std::string& path) const {
    if (is_input(path)) throw InputError(path + " is an input, and would be overwritten: choose another -o");
}

void OutputRule::refuse_source(const std::string& path, bool own) const {
    for (const Option& option : inputs_) {
        if (option.value_name != "RUN.h5") continue;
        const std::string store = values_of(option).front();
        if (store.empty()) continue;
        const std::string history = StoreReader(store).attribute("/", "history");
        if (own && fs::last_write_time(path) > fs::last_write_time(store)) continue;
        // The history does not say where its commands ran. Most run here, or beside the store.
        const fs::path folder = fs::path(store).parent_path();
        for (const std::string& word : shell_words(history)) {
            for (const std::string& name : names_in_model(word.substr(word.find('=') + 1))) {
                if (!same_file(folder / name, path) && (own || !same_file(name, path))) continue;
                throw InputError(
                    fmt::format("{} is an input of the store {}, and would be overwritten: choose another -o",
                                path, store));
            }
        }
    }
}

std::unique_ptr<StoreWriter> OutputRule::open_store(const std::string& path) const {
    refuse_input(path);
    std::error_code absent;
    const bool is_file = fs::is_regular_file(path, absent);
    if (redo_ && is_file && !(is_requeued() && is_hdf5_file(path))) {
        refuse_source(path);
        note(path + " starts again from nothing, as --redo asks");
        return std::make_unique<StoreWriter>(path, StoreWriter::Existing::replace);
    }
    if (redo_ && is_file) note("the job was requeued, so it goes on with " + path + " in spite of --redo");
    try {
        return std::make_unique<StoreWriter>(path);
    } catch (const InputError& error) {
        if (!is_file) throw;
        throw InputError(fmt::format("{}. It is left as it is; {}", error.what(), kOtherNameOrRedo));
    }
}

}  // namespace esr
