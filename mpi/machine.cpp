#include "mpi/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <numeric>

#include "mpi/protocol.hpp"

namespace esr::mpi {
namespace {

namespace fs = std::filesystem;

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

/// From this many threads on other ranks, a core costs under 3% and keeps the rest from waiting.
constexpr int kLargeJob = 32;
/// From this many ranks, one for the reducer and a thread for the dealer cost at most 3%.
constexpr std::size_t kManyRanks = 64;

/// Room for 8,192 cores, the most that Linux is built for.
struct CoreSet {
    std::array<cpu_set_t, 8> sets{};
    explicit CoreSet(pid_t process) { sched_getaffinity(process, sizeof sets, sets.data()); }

    [[nodiscard]] std::vector<int> list() const {
        std::vector<int> cores;
        for (int core = 0; core < int(8 * sizeof sets); ++core)
            if (CPU_ISSET_S(core, sizeof sets, sets.data())) cores.push_back(core);
        return cores;
    }
};

/// The number that follows `key` in a file, or the file's first. Files say "max" or -1 for no limit.
double read_number(const fs::path& path, const std::string& key, double otherwise) {
    std::ifstream file(path);
    for (std::string word; word != key && file >> word;) continue;
    double value = 0;
    return file >> value && value >= 0 ? value : otherwise;
}

/// The folders of this process's cgroups and all their ancestors, in both versions of the hierarchy.
std::vector<fs::path> cgroup_folders(const fs::path& root) {
    std::vector<fs::path> folders;
    std::ifstream file(root / "proc/self/cgroup");
    for (std::string id, controllers, path;
         std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
        folders.push_back(root / "sys/fs/cgroup" / controllers);
        for (const fs::path& step : fs::path(path).relative_path()) folders.push_back(folders.back() / step);
    }
    return folders;
}

double memory_left(const fs::path& cgroup) {
    // Cached files count against the limit too, but give way.
    const fs::path usage = cgroup / "memory.stat";
    return std::min(
        read_number(cgroup / "memory.max", "", kUnlimited) - read_number(usage, "anon", 0),
        read_number(cgroup / "memory.limit_in_bytes", "", kUnlimited) - read_number(usage, "total_rss", 0));
}

double core_quota(const fs::path& cgroup) {
    double quota = 0, period = 0;
    if (std::ifstream(cgroup / "cpu.max") >> quota >> period) return quota / period;
    return read_number(cgroup / "cpu.cfs_quota_us", "", kUnlimited) /
           read_number(cgroup / "cpu.cfs_period_us", "", 1);
}

std::vector<int> divide_cores(const std::vector<Machine>& ranks) {
    std::map<std::string, std::map<int, int>> users;  // Of each core of each host.
    for (const Machine& rank : ranks)
        for (const int core : rank.cores) ++users[rank.host][core];

    // Rounding the running sum hands out the remainders: 8 cores make 3, 2 and 3 threads.
    std::map<std::string, double> given;
    std::vector<int> threads;
    for (const Machine& rank : ranks) {
        std::map<int, int>& cores = users[rank.host];
        const double allowed = std::min(1.0, std::ceil(rank.core_quota) / double(cores.size()));
        double& sum = given[rank.host];
        const long before = std::lround(sum);
        for (const int core : rank.cores) sum += allowed / cores[core];
        threads.push_back(std::max(1, int(std::lround(sum) - before)));
    }
    return threads;
}

}  // namespace

Machine this_machine(const fs::path& root) {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    Machine machine{name.data(), CoreSet(0).list(), kUnlimited,
                    1024 * read_number(root / "proc/meminfo", "MemAvailable:", kUnlimited)};
    for (const fs::path& cgroup : cgroup_folders(root)) {
        machine.memory_bytes = std::clamp(memory_left(cgroup), 0.0, machine.memory_bytes);
        machine.core_quota = std::min(machine.core_quota, core_quota(cgroup));
    }
    if (const char* text = std::getenv("ESR_MEMORY_MB"); text != nullptr && std::strtod(text, nullptr) > 0)
        machine.memory_bytes = std::min(machine.memory_bytes, 1e6 * std::strtod(text, nullptr));
    return machine;
}

RankPlan plan_ranks(const std::vector<Machine>& ranks, int per_rank, Roles roles) {
    std::vector<int> threads = per_rank > 0 ? std::vector<int>(ranks.size(), per_rank) : divide_cores(ranks);
    for (std::size_t rank = 1; rank < ranks.size(); ++rank)
        if (ranks[rank].cores.empty()) threads[rank] = 0;
    const int elsewhere = std::accumulate(threads.begin() + 1, threads.end(), 0);
    const bool wanted = roles == Roles::separate || (roles == Roles::automatic && ranks.size() >= kManyRanks);
    const bool separate = wanted && elsewhere > 1 && threads[kDealer] > 0;
    if (separate) {
        threads[kReducer] = 0;
        --threads[kDealer];
    } else if (elsewhere >= kLargeJob) {
        --threads[kReducer];
    }
    return {threads, separate};
}

std::vector<Host> hosts_of(const std::vector<Machine>& ranks, const std::vector<int>& threads) {
    std::vector<Host> hosts;
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
        if (rank > 0 && ranks[rank].cores.empty()) continue;
        auto host = std::ranges::find(hosts, ranks[rank].host, &Host::name);
        if (host == hosts.end()) host = hosts.insert(host, {ranks[rank].host, 0, 0, kUnlimited});
        ++host->ranks;
        host->threads += threads[rank];
        host->memory_bytes = std::min(host->memory_bytes, ranks[rank].memory_bytes);
    }
    return hosts;
}

void make_room_for(int threads) {
    // Under srun the mask is the allocation itself, and stays.
    if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return;
    const CoreSet launcher(getppid());
    const std::size_t own = CoreSet(0).list().size();
    if (own < std::size_t(threads) && own < launcher.list().size())
        sched_setaffinity(0, sizeof launcher.sets, launcher.sets.data());
}

}  // namespace esr::mpi
