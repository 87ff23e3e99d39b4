// The columns that a NEXUS file itself excludes.

#include <fmt/core.h>

#include "io/formats/alignment/column_lists.hpp"
#include "io/formats/alignment/nexus.hpp"

namespace esr::inline formats::inline alignment {

std::vector<bool> nexus_excluded_columns(const Source& source, std::size_t columns,
                                         std::vector<std::string>& notes) {
    ColumnLists lists(columns, "; --keep-excluded reads every column");
    std::optional<std::string_view> default_set;  // The last with a star counts.
    for_each_nexus_command(source, [&](NexusCommand& command) {
        Scanner& arguments = command.arguments;
        if (command.name == "CHARSET") lists.define(arguments);
        if (command.name == "ELIMINATE") lists.add_list(arguments);
        if (command.name == "EXSET" && arguments.accept('*')) {
            arguments.word("=(");
            default_set = arguments.rest;
        }
        if (command.name == "EXCLUDE" || command.name == "DELETE") {
            notes.push_back(fmt::format("{}, {}: {} is a command to another program, and is not followed",
                                        source.name, source.line_of(arguments.rest), command.name));
        }
    });
    if (default_set) lists.add_definition({source, *default_set});
    std::vector<bool> excluded(columns);
    for (const int column : lists.take()) excluded[column] = true;
    return excluded;
}

}  // namespace esr::inline formats::inline alignment
