#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <iostream>
#include <map>
#include <mutex>

#include "cli/commands.hpp"
#include "engine/core/error.hpp"
#include "io/formats/shell.hpp"
#include "mpi/launch.hpp"
#include "workflows/progress.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace esr::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;
constexpr int kStopped = 75;

constexpr Subcommand kSubcommands[] = {
    {"cv", "Cross-validate models on a family, into a store", run_cv},
    {"fit", "Fit one model by maximum likelihood", run_fit},
    {"summary", "Summarise a store, finished or not", run_summary},
    {"export", "Write a store's predictions as TSV, .state or FASTA", run_export},
    {"report", "Write a store's verdict and plots as one HTML page", run_report},
    {"asr", "Reconstruct the ancestors, with their gaps", run_asr},
    {"simulate", "Evolve sequences down a tree, and test models on them", run_simulate},
    {"known", "Score reconstructions against known ancestors", run_known},
    {"accuracy", "How often a node can be recovered, and from which tips", run_accuracy},
    {"stability", "Measure the bias in reconstructed proteins' stability", run_stability},
    {"long-branch", "Test how well trees are inferred as branches grow long", run_long_branch},
    {"tree", "Search for the maximum-likelihood tree, with supports", run_tree},
    {"mcmc", "Sample trees and parameters from their Bayesian posterior", run_mcmc},
    {"models", "Screen substitution models by BIC and AIC", run_models},
    {"matrix", "Estimate a substitution matrix from many families", run_matrix},
    {"distance", "Give the Robinson-Foulds and SPR distances between two trees", run_distance},
};

constexpr double kRedraw = 0.25, kFirstLogLine = 10, kLongestSilence = 300;
constexpr const char* kWipe = "\r\033[K";

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

std::size_t terminal_width() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// One line for the user, on standard error.
void print_note(std::string_view text) {
    // On a terminal a progress line may be standing there.
    const std::string line = fmt::format("{}esr: {}\n", on_terminal() ? kWipe : "", text);
    std::fwrite(line.data(), 1, line.size(), stderr);
}

/// Shows progress on standard error. A terminal gets one line that is redrawn, and wiped at the end; a log
/// gets an occasional line. Short work prints nothing.
class ProgressDisplay {
public:
    void show(const ProgressReport& report) {
        static const bool terminal = on_terminal();
        const std::lock_guard lock(mutex_);
        if (report.ended) {
            if (next_.erase(report.what) > 0 && terminal) std::fputs(kWipe, stderr);
            return;
        }
        const auto next = next_.find(report.what);
        if (report.seconds < (next != next_.end() ? next->second : terminal ? kRedraw : kFirstLogLine))
            return;
        // A log's lines come ever more rarely, so that a run of days leaves a short one.
        next_[report.what] =
            report.seconds + (terminal ? kRedraw : std::min(report.seconds, kLongestSilence));
        const std::string text = progress_figures(report);
        // A line that wraps cannot be redrawn. The heading gives way to the figures.
        const std::size_t width = terminal ? terminal_width() - 1 : std::string::npos;
        const std::string line =
            (report.what.substr(0, width - std::min(width, text.size() + 2)) + ": " + text).substr(0, width);
        std::fputs((terminal ? kWipe + line : line + "\n").c_str(), stderr);
    }

private:
    std::mutex mutex_;
    /// By piece of work that has been shown: the second of its next line.
    std::map<std::string, double> next_;
};

/// Tasks free their workspaces and ask for them again. By default glibc hands such memory back to the system,
/// which then has to map and clear it each time.
void keep_freed_memory() {
#ifdef __GLIBC__
    constexpr int kMegabyte = 1 << 20;
    mallopt(M_MMAP_THRESHOLD, 32 * kMegabyte);
    mallopt(M_TRIM_THRESHOLD, 32 * kMegabyte);
#endif
}

/// Runs one command line, on rank 0 alone. Prints any error, and returns the exit status.
int run(const std::vector<std::string>& words, Executor& executor) {
    std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size then fails a write, as a full disk does.
    ProgressDisplay display;
    Context context{executor, current_stop(), print_note,
                    [&](const ProgressReport& report) { display.show(report); }, "esr " + shell_line(words)};
    try {
        dispatch(context, kSubcommands, words);
    } catch (const CommandLine::Done&) {
        // The help or the version is printed.
    } catch (const InputError& error) {
        print_note(std::string("error: ") + error.what());
        return kBadInput;
    } catch (const Stopped&) {
        const bool redo = std::ranges::count(words, "--redo") + std::ranges::count(words, "-redo") > 0;
        print_note(redo ? "stopped on request; repeat the command without --redo to go on"
                        : "stopped on request; repeat the same command to go on");
        return kStopped;
    } catch (const std::bad_alloc&) {
        print_note("error: out of memory");
        return kFailed;
    } catch (const std::exception& error) {
        print_note(std::string("error: ") + error.what());
        return kFailed;
    }
    if (std::cout.flush() && std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return 0;
    print_note("error: cannot write to standard output");
    return kFailed;
}

}  // namespace
}  // namespace esr::cli

int main(int argc, char** argv) {
    esr::cli::keep_freed_memory();
    return esr::mpi::launch([&](esr::Executor& executor) {
        return esr::cli::run({argv + 1, argv + argc}, executor);
    });
}
