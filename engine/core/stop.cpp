#include "engine/core/stop.hpp"

#include <atomic>

namespace esr {
namespace {
std::atomic<bool> requested{false};
static_assert(std::atomic<bool>::is_always_lock_free, "signal handlers set the flag");
}  // namespace

void request_stop() noexcept { requested.store(true); }

bool stop_requested() noexcept { return requested.load(); }

void throw_if_stopped() {
    if (stop_requested()) throw Stopped{};
}

}  // namespace esr
