#pragma once

// The parts of `read_partition_file`.

#include "io/formats/model/partition_file.hpp"

namespace esr::inline formats::inline model {

/// `find` takes a file's name as it is written.
PartitionFile parse_nexus_partition(const Source& source, const FindColumns& find);

/// Whether a word is a data type: true for 3Di, and false for amino acids. Refuses the other types.
std::optional<bool> read_data_type(const Source& source, std::string_view word);

/// From a file's own numbers to the whole alignment's, which are in the same order.
std::vector<int> placed(const std::vector<int>& columns, const std::vector<int>& places);

}  // namespace esr::inline formats::inline model
