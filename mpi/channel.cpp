#include "mpi/channel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/mpi/communicator.hpp>
#include <boost/mpi/environment.hpp>
#include <cstdlib>
#include <limits>
#include <list>
#include <set>
#include <stdexcept>

namespace esr::mpi {

namespace mpi = boost::mpi;

namespace {

constexpr std::size_t kBulkBytes = 1 << 18;
/// Bulk transfers have stalled if none has begun or ended for this long.
constexpr std::chrono::seconds kStall{5};

}  // namespace

struct Channel::State {
    struct Outgoing {
        std::shared_ptr<const Bytes> bytes;
        mpi::request request;
    };
    struct Incoming {
        Message message;
        mpi::request request;
    };

    mpi::environment environment{mpi::threading::serialized};
    mpi::communicator world;
    std::list<Outgoing> outgoing;
    std::list<Incoming> incoming;
    Clock::time_point last_message = Clock::now(), last_bulk;

    void note_size(std::size_t bytes) {
        if (bytes > kBulkBytes) last_bulk = Clock::now();
    }
};

Channel::Channel() : state_(std::make_unique<State>()) {
    if (mpi::environment::thread_level() < mpi::threading::serialized)
        throw std::runtime_error("this MPI library lacks MPI_THREAD_SERIALIZED");
}

Channel::~Channel() = default;

std::string Channel::library() {
    std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    text.resize(length);
    return text.substr(0, text.find_first_of(",\n"));
}

int Channel::rank() const { return state_->world.rank(); }

int Channel::size() const { return state_->world.size(); }

void Channel::send(int to, Tag tag, std::shared_ptr<const Bytes> bytes) {
    if (bytes->size() > std::size_t(std::numeric_limits<int>::max()))
        throw std::runtime_error(fmt::format(
            "a message of {} MB is past MPI's limit of 2 GiB; run on one host, without a launcher",
            bytes->size() / 1000000));
    mpi::request request = state_->world.isend(to, int(tag), bytes->data(), int(bytes->size()));
    state_->note_size(bytes->size());
    if (!request.test()) state_->outgoing.push_back({std::move(bytes), request});
    if (tag != Tag::heartbeat) state_->last_message = Clock::now();
}

void Channel::send(int to, Tag tag, Bytes bytes) {
    send(to, tag, std::make_shared<const Bytes>(std::move(bytes)));
}

std::vector<Channel::Message> Channel::poll() {
    State& state = *state_;
    state.outgoing.remove_if([&](State::Outgoing& sent) {
        if (!sent.request.test()) return false;
        state.note_size(sent.bytes->size());
        return true;
    });

    // Open MPI looks for a match before it reads the network, so one miss proves nothing.
    for (int misses = 0; misses < 2;) {
        const auto status = state.world.iprobe();
        misses = status ? 0 : misses + 1;
        if (!status) continue;
        const int length = *status->count<char>();
        state.note_size(length);
        auto& [message, request] = state.incoming.emplace_back();
        message = {status->source(), Tag(status->tag()), Bytes(length)};
        request = state.world.irecv(status->source(), status->tag(), message.bytes.data(), length);
    }

    std::vector<Message> whole;
    std::set<int> held_up;  // A short message must not overtake a long one from the same rank.
    for (auto next = state.incoming.begin(); next != state.incoming.end();) {
        if (!held_up.contains(next->message.source) && next->request.test()) {
            state.note_size(next->message.bytes.size());
            if (next->message.tag != Tag::heartbeat) state.last_message = Clock::now();
            whole.push_back(std::move(next->message));
            next = state.incoming.erase(next);
        } else {
            held_up.insert(next++->message.source);
        }
    }
    return whole;
}

bool Channel::sending() const { return !state_->outgoing.empty(); }

bool Channel::in_bulk_transfer() const {
    if (Clock::now() - state_->last_bulk > kStall) return false;
    return std::ranges::any_of(state_->outgoing, [](auto& out) { return out.bytes->size() > kBulkBytes; }) ||
           std::ranges::any_of(state_->incoming,
                               [](auto& in) { return in.message.bytes.size() > kBulkBytes; });
}

Channel::Clock::duration Channel::silence() const { return Clock::now() - state_->last_message; }

void Channel::abort(int status) {
    state_->world.abort(status);
    std::_Exit(status);
}

}  // namespace esr::mpi
