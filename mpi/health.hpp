#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace esr::mpi {

/// A worker sends a heartbeat this often, from a thread that computes nothing.
inline constexpr std::chrono::seconds kHeartbeat{1};
/// A rank that has not been heard for this long counts as frozen.
inline constexpr std::chrono::seconds kPatience{5};

/// Judges which workers would hold up the run. How long a task takes plays no part in that.
class Health {
public:
    enum class State : std::uint8_t { well, silent, slow };

    /// Time passes only by calls of `review`, so a job that was suspended as a whole blames no rank.
    static constexpr std::chrono::milliseconds kReviewInterval{250};

    /// By rank, its computing threads. Rank 0 is never judged, but the others are compared with it.
    explicit Health(const std::vector<int>& threads = {});

    /// `cpu_share` is a new measurement, if the rank has one.
    void heard(int rank, std::optional<double> cpu_share = {});
    void review();
    [[nodiscard]] State state(int rank) const;

private:
    struct Rank {
        bool computes = false;
        int unheard = 0;             ///< In reviews, as are the next two.
        int rest = 0;                ///< What is left of a slow rank's time without tasks.
        int last_rest = 0;           ///< Its whole length.
        std::vector<double> shares;  ///< The last two.

        /// The better of two measurements, since a single pause spoils one.
        [[nodiscard]] std::optional<double> share() const;
    };

    [[nodiscard]] double usual_share() const;

    std::vector<Rank> ranks_;
};

}  // namespace esr::mpi
