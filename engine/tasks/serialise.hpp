#pragma once

// Values as bytes, which pass between the ranks of one program and into its checkpoints. They are no file
// format. Include this from source files only.

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/tuple.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <ranges>
#include <sstream>

#include "engine/core/topology.hpp"
#include "engine/tasks/executor.hpp"
#include "models/partition.hpp"

namespace cereal {

template <class Value>
concept PlainStruct = std::is_aggregate_v<Value> && !std::ranges::range<Value>;

struct AnyMember {
    template <class Member>
    operator Member() const;
};

/// As many as the initialisers that it takes.
template <class Value, class... Members>
constexpr int member_count() {
    if constexpr (requires { Value{Members()..., AnyMember()}; })
        return member_count<Value, Members..., AnyMember>();
    return sizeof...(Members);
}

/// A plain struct of two to eight members goes member by member, in their order. So no new member can be
/// forgotten, but one in a `Search` or a `Rival` changes what a checkpoint means.
template <PlainStruct Value>
void serialize(auto& archive, Value& value) {
    constexpr int kCount = member_count<Value>();
    if constexpr (kCount == 2) {
        auto& [a, b] = value;
        archive(a, b);
    } else if constexpr (kCount == 3) {
        auto& [a, b, c] = value;
        archive(a, b, c);
    } else if constexpr (kCount == 4) {
        auto& [a, b, c, d] = value;
        archive(a, b, c, d);
    } else if constexpr (kCount == 5) {
        auto& [a, b, c, d, e] = value;
        archive(a, b, c, d, e);
    } else if constexpr (kCount == 6) {
        auto& [a, b, c, d, e, f] = value;
        archive(a, b, c, d, e, f);
    } else if constexpr (kCount == 7) {
        auto& [a, b, c, d, e, f, g] = value;
        archive(a, b, c, d, e, f, g);
    } else {
        auto& [a, b, c, d, e, f, g, h] = value;
        archive(a, b, c, d, e, f, g, h);
    }
}

void serialize(auto& archive, esr::Topology& topology) {
    archive(topology.tips, topology.across, topology.length);
}

void serialize(auto& archive, esr::Partition& partition) {
    archive(partition.name, partition.models, partition.blocks, partition.block_by_column, partition.linkage);
}

}  // namespace cereal

namespace esr::inline tasks {

template <class... Values>
Bytes to_bytes(const Values&... values) {
    std::ostringstream stream;
    cereal::BinaryOutputArchive{stream}(values...);
    const std::string_view text = stream.view();
    return {text.begin(), text.end()};
}

template <class Value>
Value from_bytes(const Bytes& bytes) {
    std::istringstream stream(std::string(bytes.begin(), bytes.end()));
    Value value{};
    cereal::BinaryInputArchive{stream}(value);
    return value;
}

}  // namespace esr::inline tasks
