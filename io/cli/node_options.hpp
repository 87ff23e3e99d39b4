#pragma once

#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/tree.hpp"
#include "io/cli/command.hpp"

namespace esr {

/// --outgroup, --midpoint, --node and --mrca.
struct NodeOptions {
    std::vector<std::string> outgroup;
    bool midpoint = false;
    std::vector<std::string> names;
    std::vector<std::string> clades;

    void declare(Options& options,
                 const std::string& node_help =
                     "Write sequences for these ancestors or tips (default: every ancestor)");

    /// Throws `InputError` for whatever the two functions below would refuse, before a long fit.
    void check(const Alignment& alignment, Tree tree) const;

    /// The tree with its root where it was asked for, and a name on every node.
    [[nodiscard]] Tree rooted(const Alignment& alignment, const Tree& tree) const;

    /// The nodes of that tree that were asked for, in the order given; none if none were.
    [[nodiscard]] std::vector<int> chosen(const Alignment& alignment, const Tree& tree) const;

    /// How the root of that tree was placed, as a sentence.
    [[nodiscard]] std::string describe_root(const Tree& tree, bool fixed_branches) const;
};

}  // namespace esr
