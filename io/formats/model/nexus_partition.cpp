// Parts from CHARSET and CHARPARTITION as the standard and IQ-TREE have them, and from MrBayes's PARTITION.

#include <algorithm>
#include <map>

#include "io/formats/alignment/column_lists.hpp"
#include "io/formats/alignment/nexus.hpp"
#include "io/formats/limits.hpp"
#include "io/formats/model/model_parts.hpp"
#include "io/formats/model/partition_parsers.hpp"
#include "models/library.hpp"

namespace esr::inline formats::inline model {
namespace {

/// The standard's, Mesquite's, and those of other blocks that are often put there.
constexpr std::array kSetCommands{"",          "BEGIN",   "CHARSET",      "CHARPARTITION", "STATESET",
                                  "CHANGESET", "TAXSET",  "TAXPARTITION", "TREESET",       "TREEPARTITION",
                                  "LINK",      "TITLE",   "BLOCKID",      "PARTITION",     "SET",
                                  "EXSET",     "OUTGROUP"};

/// A CHARSET, a CHARPARTITION or a PARTITION.
struct Set {
    std::string name;
    std::string_view definition;  ///< From any options and the `=` on.
    bool is_default = false;
    bool is_counted = false;  ///< MrBayes's, which begins with the number of parts and has no labels.
};

/// The same length and lines, so that messages keep their places. Nothing below then meets a comment.
std::string without_comments(const Source& source) {
    std::string text(source.text);
    for (Scanner scanner{source, source.text}; !scanner.rest.empty();) {
        const std::size_t from = text.size() - scanner.rest.size();
        if (scanner.rest.front() == '\'' &&
            (from == 0 || is_blank(text[from - 1]) || text[from - 1] == '=')) {
            scanner.quoted();
        } else if (scanner.rest.front() == '[') {
            scanner.skip_comment();
            for (std::size_t at = from; at < text.size() - scanner.rest.size(); ++at)
                if (text[at] != '\n') text[at] = ' ';
        } else {
            scanner.rest.remove_prefix(1);
        }
    }
    return text;
}

std::string unquoted(const Source& source, std::string_view text) {
    text = trim(text);
    return text.starts_with('\'') ? Scanner{source, text}.quoted() : std::string(text);
}

class SetReader {
public:
    SetReader(const Source& source, const FindColumns& find) : source_(source), find_(find) {
        std::string chosen;
        for_each_nexus_command(source, [&](NexusCommand& command) {
            has_matrix_ = has_matrix_ || command.name == "MATRIX";
            Scanner& arguments = command.arguments;
            // A mistyped CHARPARTITION would leave every part without its model.
            if (command.block == "SETS" && std::ranges::count(kSetCommands, command.name) == 0)
                arguments.fail(fmt::format("{} is no command of a SETS block", quote(command.name)));
            if (command.name == "SET") chosen = chosen_partition(arguments).value_or(chosen);
            if (command.name != "CHARSET" && command.name != "CHARPARTITION" && command.name != "PARTITION")
                return;
            if (command.name == "CHARSET") definitions_.push_back(arguments.rest);
            const bool is_default = arguments.accept('*');
            const std::string name = arguments.word("=(");
            std::vector<Set>& sets = command.name == "CHARSET" ? charsets_ : partitions_;
            if (sets.size() == kMaxParts) arguments.fail(fmt::format("there are over {} sets", kMaxParts));
            sets.push_back({name, arguments.rest, is_default, command.name == "PARTITION"});
            if (&sets == &charsets_ && !by_name_.emplace(upper(name), sets.size() - 1).second)
                arguments.fail(fmt::format("there is an earlier CHARSET {}", quote(name)));
        });
        for (Set& set : partitions_) set.is_default = set.is_default || equals_any_case(set.name, chosen);
    }

    PartitionFile read() {
        if (charsets_.empty() && partitions_.empty())
            source_.fail("has no CHARSET or CHARPARTITION, so it names no parts");
        if (partitions_.empty()) {
            for (const Set& charset : charsets_) file_.parts.push_back(part_of(charset));
            return std::move(file_);
        }
        const Set& partition = only_partition();
        std::string_view entries = after_equals(partition);
        if (partition.is_counted) entries.remove_prefix(entries.find(':') + 1);
        for (const std::string_view entry : split_outside_braces(source_, entries, ",", kMaxParts))
            if (!trim(entry).empty()) add_entry(trim(entry), partition.is_counted);
        return std::move(file_);
    }

private:
    static std::optional<std::string> chosen_partition(Scanner arguments) {
        while (arguments.peek() != 0) {
            if (!arguments.accept('=') && equals_any_case(arguments.word("="), "partition") &&
                arguments.accept('='))
                return arguments.word("");
        }
        return std::nullopt;
    }

    [[nodiscard]] const Set& only_partition() const {
        if (partitions_.size() == 1) return partitions_.front();
        if (std::ranges::count(partitions_, true, &Set::is_default) == 1)
            return *std::ranges::find(partitions_, true, &Set::is_default);
        source_.fail_at(
            partitions_[1].definition,
            "{} is a second partition beside {}: mark one with a star before its name, or delete the others",
            quote(partitions_[1].name), quote(partitions_[0].name));
    }

    [[nodiscard]] std::string_view after_equals(const Set& set) const {
        const std::string_view text = trim(set.definition);
        if (!text.starts_with('=')) source_.fail_at(text, "expected '=' after the name {}", quote(set.name));
        return text.substr(1);
    }

    [[nodiscard]] std::string place(std::string_view at) const {
        return fmt::format("{}, {}", source_.name, source_.line_of(at));
    }

    /// `add` lists some columns of a file.
    std::vector<int> columns_in(const std::string& file, const std::function<void(ColumnLists&)>& add) {
        auto known = files_.find(file);
        if (known == files_.end()) {
            std::vector<int> places = find_(file);
            ColumnLists lists(places.size());
            if (file.empty())
                for (const std::string_view definition : definitions_) lists.define({source_, definition});
            known = files_.emplace(file, std::pair(std::move(places), std::move(lists))).first;
        }
        auto& [places, lists] = known->second;
        add(lists);
        return placed(lists.take(), places);
    }

    /// `[FILE:] [TYPE,] [LIST]`. Without a list, a file's every column.
    PartDefinition part_of(const Set& charset) {
        PartDefinition part{.name = charset.name, .place = place(charset.definition)};
        if (trim(charset.definition).starts_with('(')) {
            part.columns = columns_in("", [&](ColumnLists& lists) {
                lists.add_definition({source_, charset.definition});
            });
            return part;
        }
        std::string_view list = after_equals(charset);
        const std::size_t colon = list.rfind(':');
        const std::string file =
            colon == std::string_view::npos ? "" : unquoted(source_, list.substr(0, colon));
        list.remove_prefix(colon + 1);
        std::string_view rest = list;
        if (const std::string_view word = trim(take_field(rest, ",")); !rest.empty() || !file.empty()) {
            const std::optional<bool> is_3di =
                by_name_.contains(upper(word)) && rest.empty() ? std::nullopt : read_data_type(source_, word);
            if (is_3di) list = rest;
            part.is_3di = is_3di.value_or(false);
        }
        const bool is_whole = !file.empty() && list.find_first_not_of(", \t\n") == std::string_view::npos;
        const Source all{"*", source_.name, false};
        part.columns = columns_in(file, [&](ColumnLists& lists) {
            lists.add_list(is_whole ? Scanner{all, all.text} : Scanner{source_, list});
        });
        return part;
    }

    /// IQ-TREE's `MODEL: CHARSET{tree length}`, the standard's `LABEL: LIST`, or MrBayes's `LIST`.
    void add_entry(std::string_view entry, bool is_bare) {
        const std::size_t colon = is_bare ? std::string_view::npos : entry.rfind(':');
        if (!is_bare && colon == std::string_view::npos)
            source_.fail_at(entry, "expected a model or a name, a colon, and a set");
        const std::string left = is_bare ? "" : unquoted(source_, entry.substr(0, colon));
        const std::string_view right = entry.substr(colon + 1);
        const std::size_t brace = right.find('{');
        const std::string_view list = trim(right.substr(0, brace));
        const auto charset = by_name_.find(upper(unquoted(source_, list)));

        PartDefinition part{.name = std::string(list)};
        if (charset != by_name_.end()) {
            part = part_of(charsets_[charset->second]);
        } else {
            part.columns = columns_in("", [&](ColumnLists& lists) { lists.add_list({source_, list}); });
        }
        part.place = place(entry);
        // Other programs label the sets, in the alignment's own file. A mistyped model must not pass for
        // that.
        const bool is_label =
            left.find_first_of("+{") == std::string::npos && !find_matrix(left) &&
            (has_matrix_ || charset == by_name_.end() || to_count(left) || equals_any_case(left, part.name));
        if (!is_label) part.model = left;
        if (is_label && !is_bare && charset == by_name_.end()) part.name = left;
        if (brace != std::string_view::npos) {
            part.tree_length = to_number(trim(right.substr(brace + 1, right.find('}') - brace - 1)));
            if (!part.tree_length || *part.tree_length < 0)
                source_.fail_at(right, "expected the part's tree length in the braces");
            file_.is_fit = true;
        }
        file_.parts.push_back(std::move(part));
    }

    const Source& source_;
    const FindColumns& find_;
    std::vector<Set> charsets_, partitions_;
    std::vector<std::string_view> definitions_;
    std::map<std::string, std::size_t> by_name_;  ///< The CHARSETs, in upper case.
    std::map<std::string, std::pair<std::vector<int>, ColumnLists>> files_;
    bool has_matrix_ = false;
    PartitionFile file_;
};

}  // namespace

PartitionFile parse_nexus_partition(const Source& source, const FindColumns& find) {
    const std::string text = without_comments(source);
    const Source plain{text, source.name};
    return SetReader(plain, find).read();
}

}  // namespace esr::inline formats::inline model
