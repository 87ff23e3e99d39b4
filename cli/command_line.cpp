#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <map>
#include <sstream>
#include <variant>

#include "cli/iqtree_flags.hpp"
#include "engine/core/error.hpp"
#include "io/formats/text.hpp"
#include "mpi/launch.hpp"

namespace esr::cli {
namespace {

constexpr int kMostThreads = 4096;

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

/// A number with s, m, h or d (seconds without one), or H:MM:SS or D-H:MM:SS as in Slurm.
std::optional<double> read_seconds(const std::string& text) {
    std::istringstream in(text);
    double value = 0;
    if (!(in >> value) || value < 0) return {};
    std::string rest;
    if (in.peek() != ':' && in.peek() != '-') {
        static const std::map<std::string, double> kUnits{{"", 1},     {"s", 1},    {"m", 60},
                                                          {"min", 60}, {"h", 3600}, {"d", 86400}};
        std::getline(in >> std::ws, rest);
        if (!kUnits.contains(rest)) return {};
        return value * kUnits.at(rest);
    }
    // 1:30 is refused: it is 90 seconds to Slurm and 90 minutes to most people.
    double hours = value, minutes = 0, seconds = 0;
    if (in.peek() == '-' && in.ignore() >> hours && hours >= 0) hours += 24 * value;
    if (in.get() != ':' || !(in >> minutes) || in.get() != ':' || !(in >> seconds) || in >> rest) return {};
    if (hours < 0 || minutes < 0 || seconds < 0) return {};
    return 3600 * hours + 60 * minutes + seconds;
}

void place_reducer(const Context& context, const std::string& place) {
    if (place != "own" && place != "shared")
        throw InputError(fmt::format("--reducer: {} is neither own nor shared", quote(place)));
    const bool own = place == "own";
    // It is no error, since a command may be repeated with any number of ranks.
    if (mpi::set_roles(context.executor, own ? mpi::Roles::separate : mpi::Roles::shared) != own)
        context.note("too few ranks for --reducer own, so rank 0 deals and computes too");
}

/// CLI11 takes the words from the back.
void parse_words(CLI::App& app, const std::vector<std::string>& words) {
    try {
        app.parse(std::vector(words.rbegin(), words.rend()));
    } catch (const CLI::Success& request) {
        app.exit(request);
        throw CommandLine::Done();
    }
}

}  // namespace

CommandLine::CommandLine(const Context& context, std::string command, std::string description,
                         std::vector<std::string> words)
    : context_(context),
      command_(std::move(command)),
      description_(std::move(description)),
      words_(std::move(words)) {}

void CommandLine::add(std::string names, Option::Target target, std::string value_name, std::string help,
                      bool required) {
    options.push_back({std::move(names), target, std::move(value_name), std::move(help), required});
}

void CommandLine::add_json(bool& json, std::string help) { add("--json", &json, "", std::move(help)); }

void CommandLine::add_run_options() {
    add("-T,--threads", &threads_, "N",
        "Threads of each rank (default: the ranks share the cores that they may use)");
    add("--reducer", &reducer_, "RANK",
        "own or shared: whether the reducer has a rank to itself (default: own, from 64 ranks)");
    add("--time-limit", &time_limit_, "TIME", "Save and stop after this long: 90s, 30m, 12h, 2d or H:MM:SS");
}

void CommandLine::add_redo(Output& output) {
    add("--redo", &output.redo, "",
        "Replace whatever is in the way of -o, but no input; a store starts again");
}

const Context& CommandLine::parse() {
    CLI::App app("", "esr");
    CLI::App& own = *app.add_subcommand(command_, description_);
    for (const Option& option : options) {
        CLI::Option* added =
            std::visit([&](auto* value) { return add_option(own, option, *value); }, option.target);
        added->required(option.required);
        if (!option.value_name.empty()) added->type_name(option.value_name);
    }
    app.require_subcommand(1);
    try {
        parse_words(app, translate_iqtree_flags(command_, options, words_));
    } catch (const CLI::ParseError& error) {
        throw InputError(fmt::format("{}; see esr {} --help", error.what(), command_));
    }

    const std::optional<int> threads =
        threads_.empty() || equals_any_case(threads_, "auto") ? 0 : to_count(threads_);
    if (!threads || *threads > kMostThreads)
        throw InputError(fmt::format("-T: {} is neither a number of threads up to {} nor AUTO",
                                     quote(threads_), kMostThreads));
    if (!time_limit_.empty()) {
        const double seconds = read_seconds(time_limit_).value_or(0);
        if (seconds <= 0 || seconds > 1e9)
            throw InputError(fmt::format(
                "--time-limit: '{}' is not a length of time; write it like 90s, 30m, 12h, 2d or 1:30:00",
                time_limit_));
        context_.stop.request_after(seconds);
    }
    if (*threads > 0) context_.executor.set_threads(*threads);
    if (!reducer_.empty()) place_reducer(context_, reducer_);
    return context_;
}

void dispatch(const Context& context, std::span<const Subcommand> table, std::vector<std::string> words) {
    if (words.size() == 2 && (words[0] == "--help" || words[0] == "-h") && !words[1].starts_with('-'))
        std::swap(words[0], words[1]);
    CLI::App app(
        "Extant sequence reconstruction: test a model of protein evolution on the sequences that we know.",
        "esr");
    app.set_version_flag("--version", "esr " ESR_VERSION);
    app.require_subcommand(1);
    std::vector<std::string> names;
    for (const Subcommand& entry : table) {
        app.add_subcommand(names.emplace_back(entry.name), entry.description);
        if (words.empty() || words.front() != entry.name) continue;
        CommandLine line(context, entry.name, entry.description, words);
        return entry.run(line);
    }
    if (words.empty()) throw InputError("no command is given\n\n" + app.help());
    if (!words.front().starts_with('-'))
        throw InputError("there is no command " + quote(words.front()) + "; did you mean " +
                         nearest(words.front(), names) + "?");
    try {
        parse_words(app, words);
    } catch (const CLI::ParseError&) {
        // Whatever is wrong, the advice below says more.
    }
    throw InputError("a command must come first: " + command_advice(words) + "; see esr --help");
}

}  // namespace esr::cli
