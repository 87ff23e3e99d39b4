#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/cli/command.hpp"
#include "io/store/writer.hpp"

namespace esr {

/// What a command may replace: what the same subcommand wrote there, unchanged since; with --redo anything
/// else; and never an input. `OutputFiles` applies this to plain files, and `open_store` to stores.
class OutputRule {
public:
    /// Adds --redo. Call it after the other options are declared: those with a value named FILE, FASTA, PATH,
    /// MODEL or RUN.h5 are taken to name inputs.
    void declare(Options& options, std::string command);

    [[nodiscard]] const std::string& command() const { return command_; }
    [[nodiscard]] bool redo() const { return redo_; }

    [[nodiscard]] bool is_input(const std::string& path) const;
    /// Throws `InputError` for an input.
    void refuse_input(const std::string& path) const;
    /// Throws `InputError` for a file from which an input store was made. `own` says that this command
    /// wrote the file, which then takes more to count as one.
    void refuse_source(const std::string& path, bool own = false) const;

    /// The store to resume; with --redo, one that starts empty.
    [[nodiscard]] std::unique_ptr<StoreWriter> open_store(const std::string& path) const;

private:
    std::string command_;
    Options inputs_;
    bool redo_ = false;
};

}  // namespace esr
