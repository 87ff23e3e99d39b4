#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <map>
#include <numeric>

#include "mpi/machine.hpp"

namespace esr::mpi {
namespace {

using Threads = std::vector<int>;

Machine rank_on(const std::string& host, int first_core, int cores, double quota = INFINITY) {
    Machine machine{host, std::vector<int>(cores), quota, 1e9};
    std::iota(machine.cores.begin(), machine.cores.end(), first_core);
    return machine;
}

Threads plan_threads(const std::vector<Machine>& ranks, int per_rank, Roles roles = Roles::automatic) {
    return plan_ranks(ranks, per_rank, roles).threads;
}

Machine machine_with(const std::map<std::string, std::string>& files) {
    const auto root = std::filesystem::temp_directory_path() / ("esr-machine-" + std::to_string(getpid()));
    for (const auto& [path, text] : files) {
        std::filesystem::create_directories((root / path).parent_path());
        std::ofstream(root / path) << text;
    }
    Machine machine = this_machine(root);
    std::filesystem::remove_all(root);
    return machine;
}

TEST(Machine, RanksDivideTheCoresThatTheyMayUse) {
    EXPECT_EQ(plan_threads({rank_on("a", 0, 8)}, 0), Threads({8}));
    EXPECT_EQ(plan_threads({rank_on("a", 0, 1), rank_on("a", 1, 1)}, 0), Threads({1, 1}));
    EXPECT_EQ(plan_threads(std::vector(3, rank_on("a", 0, 8)), 0), Threads({3, 2, 3}));
    EXPECT_EQ(plan_threads(std::vector(3, rank_on("a", 0, 2)), 0), Threads({1, 1, 1}));
    EXPECT_EQ(plan_threads({rank_on("a", 0, 4), rank_on("a", 4, 4), rank_on("a", 0, 4)}, 0),
              Threads({2, 4, 2}));
    EXPECT_EQ(plan_threads({rank_on("a", 0, 4), rank_on("b", 0, 6)}, 0), Threads({4, 6}));
    EXPECT_EQ(plan_threads(std::vector(2, rank_on("a", 0, 64, 3.5)), 0), Threads({2, 2}));
    EXPECT_EQ(plan_threads(std::vector(2, rank_on("a", 0, 8)), 3), Threads({3, 3}));
}

TEST(Machine, ALargeJobKeepsACoreForTheDealer) {
    EXPECT_EQ(plan_threads(std::vector(32, rank_on("a", 0, 64)), 1).front(), 1);
    EXPECT_EQ(plan_threads(std::vector(33, rank_on("a", 0, 64)), 1).front(), 0);
    EXPECT_EQ(plan_threads({rank_on("a", 0, 64), rank_on("b", 0, 64)}, 0), Threads({63, 64}));
}

TEST(Machine, TheReducerGetsARankInALargeJobAndOnRequest) {
    const auto separate = [](int ranks, int threads, Roles roles) {
        return plan_ranks(std::vector(ranks, rank_on("a", 0, 64)), threads, roles).separate_roles;
    };
    EXPECT_FALSE(separate(63, 1, Roles::automatic));
    EXPECT_TRUE(separate(64, 1, Roles::automatic));
    EXPECT_FALSE(separate(64, 1, Roles::shared));
    EXPECT_TRUE(separate(3, 1, Roles::separate));
    EXPECT_FALSE(separate(2, 1, Roles::separate));
    EXPECT_FALSE(separate(1, 8, Roles::separate));
    EXPECT_EQ(plan_threads(std::vector(3, rank_on("a", 0, 64)), 4, Roles::separate), Threads({0, 3, 4}));
}

TEST(Machine, ARankThatNeverAnsweredGetsNoRole) {
    const std::vector ranks{rank_on("a", 0, 2), Machine(), rank_on("a", 2, 2)};
    EXPECT_EQ(plan_threads(ranks, 0, Roles::separate), Threads({2, 0, 2}));
    EXPECT_EQ(hosts_of(ranks, {2, 0, 2}).size(), 1);
}

TEST(Machine, HostsSumTheirRanks) {
    const auto hosts = hosts_of({rank_on("b", 0, 1), rank_on("a", 0, 1), rank_on("b", 1, 1)}, {1, 2, 4});
    ASSERT_EQ(hosts.size(), 2);
    EXPECT_EQ(hosts[0].name, "b");
    EXPECT_EQ(hosts[0].ranks, 2);
    EXPECT_EQ(hosts[0].threads, 5);
    EXPECT_EQ(hosts[0].memory_bytes, 1e9);
}

TEST(Machine, ReadsTheLimitsOfBothCgroupVersions) {
    const std::string meminfo = "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable: 8000 kB\n";
    const Machine free = machine_with({{"proc/meminfo", meminfo},
                                       {"proc/self/cgroup", "1:cpu:/\n0::/\n"},
                                       {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                                       {"sys/fs/cgroup/cpu.max", "max 100000\n"},
                                       {"sys/fs/cgroup/memory.max", "max\n"}});
    EXPECT_EQ(free.memory_bytes, 8000 * 1024);
    EXPECT_EQ(free.core_quota, INFINITY);

    const Machine two = machine_with({{"proc/meminfo", meminfo},
                                      {"proc/self/cgroup", "0::/job/step\n"},
                                      {"sys/fs/cgroup/job/step/memory.max", "max\n"},
                                      {"sys/fs/cgroup/job/memory.max", "5000\n"},
                                      {"sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3000\n"},
                                      {"sys/fs/cgroup/job/cpu.max", "150000 100000\n"}});
    EXPECT_EQ(two.memory_bytes, 4000);
    EXPECT_EQ(two.core_quota, 1.5);

    const Machine one = machine_with({{"proc/meminfo", meminfo},
                                      {"proc/self/cgroup", "4:memory:/job\n2:cpu,cpuacct:/job\n"},
                                      {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "7000\n"},
                                      {"sys/fs/cgroup/memory/job/memory.stat", "rss 5\ntotal_rss 500\n"},
                                      {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "200000\n"},
                                      {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"}});
    EXPECT_EQ(one.memory_bytes, 6500);
    EXPECT_EQ(one.core_quota, 2);
}

}  // namespace
}  // namespace esr::mpi
