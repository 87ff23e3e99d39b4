#pragma once

#include <exception>

namespace esr {

/// Unwinds work that was asked to stop: exit status 75.
struct Stopped : std::exception {
    [[nodiscard]] const char* what() const noexcept override { return "stopped on request"; }
};

/// Asks all work in this process to stop. Safe in a signal handler.
void request_stop() noexcept;
bool stop_requested() noexcept;

/// Long loops call this between steps.
void throw_if_stopped();

}  // namespace esr
