#pragma once

// Samples and their summaries in the files of MrBayes 3.2.

#include <array>
#include <functional>
#include <ostream>
#include <string_view>

#include "engine/mcmc/run_summary.hpp"

namespace esr::inline tables {

/// Those of MrBayes's `aamodelpr=mixed`, in the order of its codes.
inline constexpr std::array<std::string_view, 10> kMixedMatrices{
    "Poisson", "JTT", "Dayhoff", "mtREV", "mtMAM", "WAG", "rtREV", "cpREV", "VT", "Blosum62"};

/// Distinct names that MrBayes can read. It takes no quotes and few marks, and ignores case.
std::vector<std::string> mrbayes_names(const std::vector<std::string>& names);

struct MrBayesFiles {
    const McmcResults& results;
    std::function<Sample(int run, int number)> sample;
    std::uint32_t id = 0;  ///< MrBayes takes files with the same one for runs of one analysis.

    /// .p and .t, from generation 0. The second has `mrbayes_names`.
    void write_values(std::ostream& out, int run) const;
    void write_trees(std::ostream& out, int run) const;
    /// The alignment under those names, which MrBayes needs before `sumt`.
    void write_data(std::ostream& out) const;
    /// .con.tre and .trprobs, with the user's own names.
    void write_consensus(std::ostream& out) const;
    void write_topologies(std::ostream& out) const;
};

}  // namespace esr::inline tables
