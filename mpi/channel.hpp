#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "mpi/protocol.hpp"

namespace esr::mpi {

/// Starts and ends MPI, and carries messages without ever blocking: a blocking call would burn a core, and
/// a blocking send would wait for a rank that is computing. One thread at a time may use it.
class Channel {
public:
    using Clock = std::chrono::steady_clock;
    struct Message {
        int source = 0;
        Tag tag{};
        Bytes bytes;
    };

    Channel();
    ~Channel();

    /// The name and version of the MPI that this program runs with.
    [[nodiscard]] static std::string library();

    [[nodiscard]] int rank() const;
    [[nodiscard]] int size() const;

    void send(int to, Tag tag, std::shared_ptr<const Bytes> bytes);
    void send(int to, Tag tag, Bytes bytes = {});
    /// Moves all transfers on, and returns the messages that are now whole.
    std::vector<Message> poll();

    [[nodiscard]] bool sending() const;
    /// Whether a large transfer is under way, which goes only as fast as both ends poll. One that has
    /// stalled, as it does with a frozen rank, does not count.
    [[nodiscard]] bool in_bulk_transfer() const;
    /// Since a message other than a heartbeat last came or went.
    [[nodiscard]] Clock::duration silence() const;

    /// Ends all ranks.
    [[noreturn]] void abort(int status);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace esr::mpi
