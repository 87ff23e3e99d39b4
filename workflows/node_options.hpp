#pragma once

#include <string>
#include <vector>

#include "engine/core/alignment.hpp"
#include "engine/core/rooting.hpp"
#include "workflows/context.hpp"

namespace esr::workflows {

/// Where to root a tree, what to call its nodes, and which of them to take, in the user's words.
struct NodeOptions {
    std::vector<std::string> outgroup;  ///< Names, patterns, or files of them.
    bool midpoint = false;
    bool mad = false;                 ///< Root by minimal ancestor deviation.
    bool keep_root = false;           ///< Take the input's top node, however many children it has.
    std::vector<std::string> names;   ///< Of nodes.
    std::vector<std::string> clades;  ///< Each `TIP,TIP` or `NAME=TIP,TIP`.

    /// A root that is given here replaces the stored one, and a name the stored one that is the same. Throws
    /// `InputError` for a sequence that is not there.
    [[nodiscard]] RootChoice choice(const Context& context, const Alignment& alignment,
                                    RootChoice stored = {}) const;

    /// Throws `InputError` unless every clade has a name.
    void require_names(const Alignment& alignment) const;

    /// Throws `InputError` for a root or a clade that this tree cannot have, before a long fit. A tree
    /// without nodes stands for one that a search is yet to find.
    void check(const RootChoice& root, const Tree& tree) const;

    /// The nodes of a rooted and named tree that were asked for, in the order given; none if none were.
    [[nodiscard]] std::vector<int> chosen(const Alignment& alignment, const Tree& tree,
                                          const RootChoice& root) const;
};

/// The rows of the sequences that names, patterns and files stand for, in input order. Throws `InputError`.
std::vector<int> find_sequences(const Context& context, const Alignment& alignment,
                                const std::vector<std::string>& values);

/// The ancestor or tip of this name in a rooted and named tree, or `kNone`.
int node_named(const Alignment& alignment, const Tree& tree, const RootChoice& root, const std::string& name);

/// The same, but it throws `InputError`, which begins with the option.
int require_node(const Alignment& alignment, const Tree& tree, const RootChoice& root,
                 const std::string& name, const char* option);

}  // namespace esr::workflows
