#include "io/formats/model/partition_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "engine/core/error.hpp"
#include "engine/core/tree.hpp"
#include "io/formats/alignment/column_lists.hpp"
#include "io/formats/alignment/format.hpp"
#include "io/formats/limits.hpp"
#include "io/formats/model/partition_parsers.hpp"
#include "io/formats/paths.hpp"
#include "models/vectors.hpp"

namespace esr::inline formats::inline model {
namespace {

namespace fs = std::filesystem;

/// IQ-TREE's words for each linkage, in their order.
constexpr std::array kReportedLinkages{"\nEdge-linked-equal partition model",
                                       "\nEdge-linked-proportional partition model",
                                       "\nEdge-unlinked partition model"};

/// RAxML-NG keeps a part's speed in its model, as `+BU{1.2}`.
void take_speed(const Source& source, std::string_view at, PartDefinition& part) {
    const std::size_t start = upper(part.model).find("+BU{"), end = part.model.find('}', start);
    if (end == std::string::npos) return;
    part.speed = to_number(part.model.substr(start + 4, end - start - 4));
    if (!part.speed || *part.speed <= 0) source.fail_at(at, "expected a speed above 0 in +BU{...}");
    part.model.erase(start, end + 1 - start);
}

/// `MODEL, NAME = COLUMNS` on each line.
PartitionFile parse_lines(const Source& source, const FindColumns& find) {
    PartitionFile file{.is_raxml_style = true, .is_fit = source.name.ends_with(".bestModel")};
    const std::vector<int> places = find("");
    ColumnLists lists(places.size());
    for (std::string_view rest = source.text; !rest.empty();) {
        std::string_view line = take_line(rest);
        line = trim(line.substr(0, line.find('#')));
        if (line.ends_with(';')) line.remove_suffix(1);
        if (line.empty()) continue;
        const std::size_t equals = line.rfind('='), comma = line.rfind(',', equals);
        if (equals == std::string_view::npos || comma == std::string_view::npos) {
            source.fail_at(line, starts_any_case(line, "charset") || starts_any_case(line, "begin")
                                     ? "this is NEXUS, so the file must begin with #NEXUS"
                                     : "expected a model or a data type, a comma, a name, '=' and columns, "
                                       "as in: LG+G4, core = 1-100");
        }
        if (file.parts.size() == kMaxParts) source.fail_at(line, "there are over {} parts", kMaxParts);
        const std::string_view first = trim(line.substr(0, comma));
        const std::optional<bool> is_3di = read_data_type(source, first);
        lists.add_list({source, line.substr(equals + 1)});
        PartDefinition part{std::string(trim(line.substr(comma + 1, equals - comma - 1))),
                            placed(lists.take(), places), is_3di.value_or(false),
                            is_3di ? "" : std::string(first)};
        part.place = fmt::format("{}, {}", source.name, source.line_of(line));
        take_speed(source, line, part);
        file.is_fit = file.is_fit || part.speed;
        file.parts.push_back(std::move(part));
    }
    return file;
}

PartitionFile read_folder(const std::string& path, const FindColumns& find) {
    std::error_code error;
    std::vector<fs::path> members = visible_entries(path, error);
    std::erase_if(members, std::not_fn(is_file));
    if (error) throw InputError(fmt::format("{}: {}", path, error.message()));
    if (members.size() > kMaxParts)
        throw InputError(fmt::format("{}: there are over {} parts", path, kMaxParts));
    PartitionFile file;
    for (const fs::path& member : members) {
        const std::vector<int> places = find(member);
        file.parts.push_back(
            {.name = member.filename(), .columns = placed(counting(places.size()), places), .place = member});
    }
    return file;
}

/// One field of each row of a report's table of parts, which follows `section`.
std::vector<std::string_view> report_field(const Source& source, std::string_view section,
                                           std::string_view heading) {
    const auto words_of = [](std::string_view line) {
        std::vector<std::string_view> words;
        while (!trim(line).empty()) words.push_back(take_word(line));
        return words;
    };
    const std::size_t start = source.text.find("\n  ID", source.text.find(section));
    std::string_view rest = start == std::string_view::npos ? "" : source.text.substr(start + 1);
    const std::vector<std::string_view> headings = words_of(take_line(rest));
    const std::size_t place = std::ranges::find(headings, heading) - headings.begin();
    if (place >= headings.size()) source.fail("the report lacks its table of parts: is it cut off?");
    std::vector<std::string_view> fields;
    for (auto row = words_of(take_line(rest)); row.size() == headings.size(); row = words_of(take_line(rest)))
        fields.push_back(row[place]);
    return fields;
}

/// A report has each part's model and size. Its columns are only in the files that the run left beside it.
PartitionFile parse_report(const Source& source, const FindColumns& find) {
    const std::optional<Linkage> linkage = reported_linkage(source.name);
    if (!linkage) source.fail("this is not the report of a run with -q, -p or -Q; give it to -m");
    const fs::path report = source.name;
    const std::array<fs::path, 3> beside{
        fs::path(report).replace_extension(".best_model.nex"),
        fs::path(report).replace_extension(".best_scheme.nex"),
        report.parent_path() / fs::path(word_after(source.text, "Partition file name:")).filename()};
    const auto found =
        std::ranges::find_if(beside, [&](const fs::path& path) { return path != report && is_file(path); });
    if (found == beside.end())
        source.fail("a report does not list its parts' columns: put {} beside it",
                    quote(beside[0].filename().string()));
    if (detect_format(read_text(*found)) == Format::iqtree_report)
        source.fail("its partition file is another report");

    PartitionFile file{read_partition_file(*found, find).parts, false, true};
    const bool is_free = linkage == Linkage::free;
    const auto sizes = report_field(source, "\nSEQUENCE ALIGNMENT", "Site");
    const auto models = report_field(source, "\nSUBSTITUTION PROCESS", "Parameters");
    const auto scales = report_field(source, "\nSUBSTITUTION PROCESS", is_free ? "TreeLen" : "Speed");
    for (std::size_t k = 0; k < std::max(file.parts.size(), models.size()); ++k) {
        if (k >= std::min({file.parts.size(), sizes.size(), models.size()}) ||
            to_count(sizes[k]) != file.parts[k].columns.size())
            source.fail("its part {} is not that of {}", k + 1, found->string());
        PartDefinition& part = file.parts[k];
        part.model = models[k];
        part.place = fmt::format("{}, {}", source.name, source.line_of(models[k]));
        part.speed = part.tree_length = std::nullopt;
        (is_free ? part.tree_length : part.speed) = to_number(scales[k]);
    }
    return file;
}

void check_parts(const PartitionFile& file, const std::string& path) {
    if (file.parts.empty()) throw InputError(path + ": it names no part");
    std::vector<const PartDefinition*> owners;
    std::set<std::string_view> names;
    for (const PartDefinition& part : file.parts) {
        const std::string& name = part.name;
        if (name.empty() || name.size() > kMaxNameBytes || !is_utf8(name) ||
            std::ranges::any_of(name, is_control))
            throw InputError(fmt::format("{}: {} is not fit to name a part", part.place, quote(name)));
        if (!names.insert(name).second)
            throw InputError(fmt::format("{}: an earlier part is named {} too", part.place, quote(name)));
        if (part.columns.empty())
            throw InputError(fmt::format("{}: the part {} has no columns", part.place, quote(name)));
        owners.resize(std::max<std::size_t>(owners.size(), part.columns.back() + 1));
        for (const int column : part.columns) {
            if (const PartDefinition* other = std::exchange(owners[column], &part)) {
                std::vector<int> both;
                std::ranges::set_intersection(part.columns, other->columns, std::back_inserter(both));
                throw InputError(
                    fmt::format("{}: the parts {} and {} overlap, in {}. Each column must be in just one",
                                part.place, quote(other->name), quote(name), quote(format_ranges(both))));
            }
        }
    }
}

}  // namespace

std::optional<bool> read_data_type(const Source& source, std::string_view word) {
    const std::string type = upper(word);
    if (type == "3DI") return true;
    if (type == "AA" || type == "PROT" || type == "PROTEIN" || type == "AUTO") return false;
    for (const char* other : {"DNA", "DNAX", "NT", "NT2AA", "CODON", "BIN", "MORPH", "MULTI"})
        if (type == other)
            source.fail_at(word, "a part is of the type {}, and esr reads only amino acids and 3Di states",
                           type);
    return std::nullopt;
}

std::vector<int> placed(const std::vector<int>& columns, const std::vector<int>& places) {
    std::vector<int> result =
        places.empty() ? columns : vector_of(columns, [&](int column) { return places[column]; });
    std::erase(result, kNone);
    return result;
}

PartitionFile read_partition_file(const std::string& path, const FindColumns& find) {
    PartitionFile file;
    if (is_folder(path)) {
        file = read_folder(path, find);
    } else {
        std::string text = read_text(path);
        // Such files are pasted from web pages and papers, whose blanks may be no-break spaces.
        for (std::size_t at = 0; (at = text.find("\u00a0", at)) != std::string::npos;)
            text.replace(at, 2, "  ");
        const Source source{text, path};
        // IQ-TREE looks in the working folder, but files are often moved together.
        const auto find_beside = [&](const std::string& name) {
            const fs::path beside = fs::path(path).parent_path() / name;
            return find(!name.empty() && !is_file(name) && is_file(beside) ? beside.string() : name);
        };
        const Format format = detect_format(text);
        file = format == Format::nexus           ? parse_nexus_partition(source, find_beside)
               : format == Format::iqtree_report ? parse_report(source, find)
                                                 : parse_lines(source, find);
    }
    check_parts(file, path);
    return file;
}

void check_covered(const PartitionFile& file, const std::string& path, int columns) {
    std::vector<bool> covered(columns);
    for (const PartDefinition& part : file.parts)
        for (const int column : part.columns) covered[column] = true;
    const std::vector<int> left = indices_where(columns, [&](int column) { return !covered[column]; });
    if (left.empty()) return;
    throw InputError(fmt::format(
        "{}: {} of the {} columns are in no part: {}. Give them a part, or take them out of the alignment",
        path, left.size(), columns, quote(format_ranges(left))));
}

std::optional<Linkage> reported_linkage(const std::string& path) {
    if (!is_file(path)) return std::nullopt;
    const std::string text = read_text(path);
    const auto found =
        std::ranges::find_if(kReportedLinkages, [&](const char* words) { return contains(text, words); });
    if (detect_format(text) != Format::iqtree_report || found == kReportedLinkages.end()) return std::nullopt;
    return static_cast<Linkage>(found - kReportedLinkages.begin());
}

std::string format_ranges(const std::vector<int>& columns) {
    std::vector<std::string> ranges;
    for (std::size_t first = 0, last = 0; first < columns.size(); first = ++last) {
        while (last + 1 < columns.size() && columns[last + 1] == columns[last] + 1) ++last;
        ranges.push_back(first == last ? fmt::to_string(columns[first] + 1)
                                       : fmt::format("{}-{}", columns[first] + 1, columns[last] + 1));
    }
    return fmt::to_string(fmt::join(ranges, " "));
}

}  // namespace esr::inline formats::inline model
