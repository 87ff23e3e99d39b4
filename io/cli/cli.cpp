#include "io/cli/cli.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <new>
#include <span>
#include <type_traits>

#include "engine/core/error.hpp"
#include "engine/core/stop.hpp"
#include "io/cli/command.hpp"
#include "io/cli/iqtree_flags.hpp"
#include "io/cli/progress.hpp"
#include "io/formats/text.hpp"

namespace esr {
namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;
constexpr int kStopped = 75;

std::string& stored_command_line() {
    static std::string line;
    return line;
}

std::string shell_word(std::string_view word) {
    const auto plain = [](char c) { return is_letter(c) || is_digit(c) || contains("+,-./:=@_%", {&c, 1}); };
    if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
    std::string quoted = "'";
    for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return quoted + "'";
}

template <class Value>
CLI::Option* add_option(CLI::App& app, const Option& option, Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
        return app.add_flag(option.names, value, option.help);
    } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
        return app.add_option(option.names, value, option.help)->allow_extra_args(false);
    } else if constexpr (std::is_same_v<Value, std::optional<int>>) {
        return app.add_option(option.names, value, option.help);
    } else {
        CLI::Option* added = app.add_option(option.names, value, option.help);
        return value == Value{} || option.required ? added : added->capture_default_str();
    }
}

Options declare(CLI::App& app, Command& command) {
    Options options;
    command.declare(options);
    for (const Option& option : options) {
        CLI::Option* added =
            std::visit([&](auto* value) { return add_option(app, option, *value); }, option.target);
        added->required(option.required);
        if (!option.value_name.empty()) added->type_name(option.value_name);
    }
    return options;
}

void parse_and_run(int argc, char** argv, Executor& executor) {
    CLI::App app(
        "Extant sequence reconstruction: test a model of protein evolution on the sequences that we know.",
        "esr");
    app.set_version_flag("--version", "esr " ESR_VERSION);
    app.require_subcommand(1);
    const std::vector<Subcommand> table = subcommands();
    std::vector<std::string> names;
    std::map<std::string, Options> options;
    for (const Subcommand& entry : table) {
        options[entry.name] = declare(*app.add_subcommand(entry.name, entry.description), *entry.command);
        names.push_back(entry.name);
    }
    if (argc < 2) throw InputError("no command is given\n\n" + app.help());
    const std::string first = argv[1];
    const auto chosen = std::ranges::find(table, first, &Subcommand::name);
    if (chosen == table.end() && !first.starts_with('-')) {
        throw InputError("there is no command " + quote(first) + "; did you mean " + nearest(first, names) +
                         "?");
    }
    const std::string advice = chosen == table.end() ? "; see esr --help" : "; see esr " + first + " --help";
    std::vector<std::string> words(argv + 1, argv + argc);
    if (chosen != table.end()) words = translate_iqtree_flags(first, options[first], words);
    try {
        app.parse(std::vector(words.rbegin(), words.rend()));  // CLI11 takes them from the back.
    } catch (const CLI::Success& request) {
        app.exit(request);
        return;
    } catch (const CLI::ParseError& error) {
        if (chosen != table.end()) throw InputError(error.what() + advice);
    }
    if (chosen == table.end())
        throw InputError("a command must come first: " + command_advice(words) + advice);
    chosen->command->run(executor);
}

}  // namespace

void note(std::string_view text) {
    // On a terminal a progress line may be standing there.
    const std::string line = (on_terminal() ? "\r\033[Kesr: " : "esr: ") + std::string(text) + "\n";
    std::fwrite(line.data(), 1, line.size(), stderr);
}

const std::string& command_line() { return stored_command_line(); }

int run_cli(int argc, char** argv, Executor& executor) {
    std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size then fails a write, as a full disk does.
    stored_command_line() = "esr";
    for (const char* word : std::span(argv, argc).subspan(1)) stored_command_line() += " " + shell_word(word);
    try {
        parse_and_run(argc, argv, executor);
        if (!std::cout.flush() || std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
            throw std::runtime_error("cannot write to standard output");
        }
        return 0;
    } catch (const InputError& error) {
        note(std::string("error: ") + error.what());
        return kBadInput;
    } catch (const Stopped&) {
        const bool redo = std::ranges::any_of(
            std::span(argv, argc), [](std::string_view word) { return word == "--redo" || word == "-redo"; });
        note(redo ? "stopped on request; repeat the command without --redo to go on"
                  : "stopped on request; repeat the same command to go on");
        return kStopped;
    } catch (const std::bad_alloc&) {
        note("error: out of memory");
        return kFailed;
    } catch (const std::exception& error) {
        note(std::string("error: ") + error.what());
        return kFailed;
    }
}

}  // namespace esr
