#pragma once

// What a subcommand sees of the command line. The parser itself stays in cli.cpp, as it compiles slowly.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/core/executor.hpp"

namespace esr {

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

/// One subcommand, in one file. `declare` points options at its members, and `run` finds them filled.
class Command {
public:
    virtual ~Command() = default;
    virtual void declare(Options& options) = 0;
    /// Results go to standard output. Failures are exceptions: `InputError`, `Stopped` or any other.
    virtual void run(Executor& executor) = 0;
};

struct Subcommand {
    std::string name;
    std::string description;
    std::unique_ptr<Command> command;
};

/// The table in subcommands.cpp.
std::vector<Subcommand> subcommands();

/// One line for the user, on standard error.
void note(std::string_view text);

/// The command that is running, quoted for a shell.
const std::string& command_line();

}  // namespace esr
