#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "io/formats/paths.hpp"
#include "io/store/writer.hpp"
#include "workflows/context.hpp"

namespace esr::workflows::inline output {

/// A `folder` may also be a file, and a `model` is a string that may name files.
enum class InputKind : std::uint8_t { file, folder, model, store };

/// A name that the user gave for something to be read.
struct InputName {
    std::string name;
    InputKind kind = InputKind::file;
};

/// Where a workflow writes, and what it may replace: what the same workflow wrote there, unchanged since;
/// with `redo` anything else; and never an input. `OutputFiles` applies this to plain files, and `open_store`
/// to stores.
struct Output {
    std::string path;  ///< A store, a file, or the prefix of several.
    bool redo = false;
    std::vector<InputName> inputs;  ///< Each workflow adds those that it reads.
    /// Without a `path`, `fit` and `reconstruct` write no results, but resume from a file of this prefix.
    std::string scratch;

    [[nodiscard]] Output sparing(const std::vector<InputName>& more) const;
    [[nodiscard]] Output sparing(const std::vector<std::string>& names, InputKind kind) const;

    [[nodiscard]] bool is_input(const std::string& file) const;
    /// Throws `InputError` for an input.
    void refuse_input(const std::string& file) const;
    /// Throws `InputError` for a file from which an input store was made. `own` says that this workflow
    /// wrote the file, which then takes more to count as one.
    void refuse_source(const std::string& file, bool own = false) const;

    /// The store to resume; with `redo`, one that starts empty.
    [[nodiscard]] std::unique_ptr<StoreWriter> open_store(const Context& context,
                                                          const std::string& file) const;
};

/// Throws `InputError` for a store that is in the way, with the cause and what the user can do.
[[noreturn]] void refuse_store(const std::string& cause);

}  // namespace esr::workflows::inline output
