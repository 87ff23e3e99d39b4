#include "python/call.hpp"

#include <utility>

#include "python/bindings.hpp"
#include "workflows/progress.hpp"

namespace esr::python {

Call::Call(int threads, std::string command) : executor_(thread_executor(threads)), context_{*executor_} {
    context_.command = std::move(command);
    context_.note = [this](std::string_view text) {
        const std::lock_guard held(mutex_);
        notes_.emplace_back(text);
    };
    context_.progress = [this](const workflows::ProgressReport& report) {
        const std::lock_guard held(mutex_);
        if (!report.ended) {
            progress_ = report;
        } else if (progress_ && progress_->what == report.what) {
            progress_.reset();
        }
    };
}

std::vector<std::string> Call::take_notes() {
    const std::lock_guard held(mutex_);
    return std::exchange(notes_, {});
}

std::optional<workflows::ProgressReport> Call::progress() {
    const std::lock_guard held(mutex_);
    return progress_;
}

void bind_call(py::module_& module) {
    py::class_<Call>(module, "Call", py::module_local())
        .def(py::init<int, std::string>())
        .def("stop_after", [](Call& call, double seconds) { call.context().stop.request_after(seconds); })
        .def("stop", [](Call& call) { call.context().stop.request(); })
        .def("take_notes",
             [](Call& call) {
                 py::list notes;
                 for (const std::string& note : call.take_notes()) notes.append(message_text(note));
                 return notes;
             })
        .def("progress", [](Call& call) -> py::object {
            const std::optional<workflows::ProgressReport> report = call.progress();
            if (!report) return py::none();
            return py::make_tuple(message_text(report->what), progress_figures(*report), report->done,
                                  report->total, report->unit, report->seconds_left);
        });
}

}  // namespace esr::python
