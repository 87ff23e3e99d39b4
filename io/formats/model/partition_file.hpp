#pragma once

// Which columns make up each part, and under what model: RAxML's lines, NEXUS sets, and IQ-TREE's reports.

#include <functional>

#include "io/formats/text.hpp"
#include "models/partition.hpp"

namespace esr::inline formats::inline model {

struct PartDefinition {
    std::string name;
    std::vector<int> columns;  ///< In the whole alignment, from 0 and in order.
    bool is_3di = false;       ///< By its data type.
    std::string model;         ///< As written; empty where the file names none.
    std::optional<double> speed, tree_length;
    std::string place;  ///< The file and the line, for messages.
};

struct PartitionFile {
    std::vector<PartDefinition> parts;
    bool is_raxml_style = false;  ///< Then a model may be a bare matrix, or a name such as WAGF.
    bool is_fit = false;          ///< A program wrote it, and the values in braces are its estimates.
};

/// For each column of a file, as that numbers them: its place in the whole alignment, or `kNone` if the file
/// excludes it. The name is empty for the alignment that the user gave. Without any alignment, nothing.
using FindColumns = std::function<std::vector<int>(const std::string& file)>;

/// Any of those formats, or a folder with a file for each part. Names of files come to `find` as paths that
/// can be opened. Throws `InputError`, also where parts overlap.
PartitionFile read_partition_file(const std::string& path, const FindColumns& find);

/// Throws `InputError` unless each of so many columns is in some part.
void check_covered(const PartitionFile& file, const std::string& path, int columns);

/// Nothing unless the file is IQ-TREE's report of a partitioned run.
std::optional<Linkage> reported_linkage(const std::string& path);

/// Such as `1-100 250-384`, from 1.
std::string format_ranges(const std::vector<int>& columns);

}  // namespace esr::inline formats::inline model
