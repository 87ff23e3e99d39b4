#pragma once

#include <span>
#include <variant>

#include "workflows/context.hpp"
#include "workflows/output/rule.hpp"

namespace esr::cli {

// `fit`, `reconstruct`, `search` and `simulate` also name folders of the engine, so they stay qualified.
using namespace workflows;

struct Option {
    /// A `bool` is a flag. A vector takes one value each time that the option is given. Any other target
    /// keeps its value, which the help shows as the default, unless the option is given.
    using Target = std::variant<bool*, int*, std::uint64_t*, double*, std::string*, std::optional<int>*,
                                std::vector<std::string>*>;

    std::string names;  ///< Such as "-o,--output". A name without a dash is positional.
    Target target;
    std::string value_name;  ///< Stands for the value in the help, such as "FILE".
    std::string help;
    bool required = false;
};
using Options = std::vector<Option>;

/// What a subcommand sees of the command line: it points options at its variables, and `parse` fills them.
/// The parser stays in command_line.cpp, as it compiles slowly.
class CommandLine {
public:
    CommandLine(const Context& context, std::string command, std::string description,
                std::vector<std::string> words);

    void add(std::string names, Option::Target target, std::string value_name, std::string help,
             bool required = false);
    void add_json(bool& json, std::string help = "Print JSON, with every value at full precision");
    /// -T and --time-limit.
    void add_run_options();

    void add_redo(Output& output);

    /// Throws `InputError`, or after --help `CommandLine::Done`.
    const Context& parse();
    struct Done {};

    Options options;

private:
    const Context& context_;
    std::string command_, description_;
    std::vector<std::string> words_;
    std::string threads_, reducer_, time_limit_;
};

struct Subcommand {
    const char* name;
    const char* description;
    /// Results go to standard output. Failures are exceptions: `InputError`, `Stopped` or any other.
    void (*run)(CommandLine& line);
};

/// Runs the subcommand that the words start with, or prints the help or the version.
void dispatch(const Context& context, std::span<const Subcommand> table, std::vector<std::string> words);

}  // namespace esr::cli
