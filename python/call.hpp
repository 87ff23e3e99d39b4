#pragma once

#include <mutex>

#include "workflows/context.hpp"

namespace esr::python {

/// The context of one workflow. Its threads leave their notes and progress here, and never call Python: the
/// user's thread collects them, and so stays free for Ctrl-C.
class Call {
public:
    /// With 0 threads, one for each core. `command` goes into the history of a store.
    Call(int threads, std::string command);

    [[nodiscard]] const workflows::Context& context() const { return context_; }

    /// Those since the last time.
    std::vector<std::string> take_notes();
    /// The latest, unless that work has ended.
    std::optional<workflows::ProgressReport> progress();

private:
    std::unique_ptr<Executor> executor_;
    workflows::Context context_;
    std::mutex mutex_;
    std::vector<std::string> notes_;
    std::optional<workflows::ProgressReport> progress_;
};

}  // namespace esr::python
