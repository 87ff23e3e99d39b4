#include "io/formats/text.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <limits>
#include <memory>

#include "engine/core/error.hpp"
#include "models/vectors.hpp"

namespace esr::inline formats {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Hands the decompressed bytes to `take`, piece by piece. zlib passes plain files through.
template <class Take>
void read_pieces(const Source& source, std::size_t limit, Take take) {
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(source.name.c_str(), "rb"), gzclose);
    if (!file) source.fail("cannot be opened: {}", std::strerror(errno));
    std::string buffer(std::size_t{1} << 16, '\0');
    std::size_t total = 0;
    std::size_t line = 0;
    for (int count = 0; (count = gzread(file.get(), buffer.data(), buffer.size())) > 0;) {
        total += count;
        if (total > limit) {
            source.fail("holds more than the limit of {} MiB of text", limit >> 20);
        }
        const z_off_t packed = gzoffset(file.get());  // Negative for a pipe.
        if (total > kFreelyExpandedBytes && packed > 0 && total > kMaxExpansion * packed) {
            source.fail("the gzip data expand more than the limit of {} times", kMaxExpansion);
        }
        std::string_view piece(buffer.data(), count);
        // MMseqs2 ends an alignment with a zero byte, so ColabFold's A3M files do too.
        if (piece.ends_with('\0') && gzgetc(file.get()) < 0) piece.remove_suffix(1);
        line = contains(piece, "\n") || contains(piece, "\r") ? 0 : line + count;
        if (line > kMaxLineBytes) {
            source.fail("a line is longer than the limit of {} MiB", kMaxLineBytes >> 20);
        }
        if (piece.find('\0') != std::string_view::npos) {
            source.fail(
                "is not UTF-8 text: it is UTF-16, or binary, or compressed by something other than gzip. "
                "Save it as plain text in UTF-8");
        }
        take(piece);
    }
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) source.fail("cannot be read: {}", std::strerror(errno));
    if (status == Z_BUF_ERROR) source.fail("the gzip data end early: the file is cut off");
    if (status != Z_OK) source.fail("the gzip data are damaged");
}

/// Also drops the byte-order marks that joining files leaves at the start of lines.
void unify_lines(std::string& text) {
    std::size_t size = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if ((size == 0 || text[size - 1] == '\n') && text.compare(i, 3, kByteOrderMark) == 0) {
            i += 2;
        } else if (text[i] != '\r') {
            text[size++] = text[i];
        } else if (text[i + 1] != '\n') {
            text[size++] = '\n';
        }
    }
    text.resize(size);
}

/// The bytes in the first character, or 0 if they are not UTF-8.
std::size_t character_size(std::string_view text) {
    namespace utf = boost::locale::utf;
    const char* next = text.data();
    const utf::code_point code = utf::utf_traits<char>::decode(next, text.data() + text.size());
    return code == utf::illegal || code == utf::incomplete ? 0 : next - text.data();
}

/// Swapping two neighbours counts as one edit.
int edit_distance(std::string_view a, std::string_view b) {
    std::vector<int> before(b.size() + 1);
    std::vector<int> last(b.size() + 1);
    std::vector<int> row = counting(b.size() + 1);
    for (std::size_t i = 1; i <= a.size(); ++i) {
        before.swap(last);
        last.swap(row);
        row[0] = static_cast<int>(i);
        for (std::size_t j = 1; j <= b.size(); ++j) {
            row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                row[j] = std::min(row[j], before[j - 2] + 1);
            }
        }
    }
    return row.back();
}

}  // namespace

std::string read_text(const std::string& path, std::size_t limit) {
    const Source source{{}, path};
    std::string text;
    // Measuring first refuses an oversized file or a gzip bomb in constant memory. A pipe can be read only
    // once.
    if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
        std::size_t size = 0;
        read_pieces(source, limit, [&](std::string_view piece) { size += piece.size(); });
        text.reserve(size);
    }
    read_pieces(source, limit, [&](std::string_view piece) { text += piece; });
    unify_lines(text);
    return text;
}

std::string Source::line_of(std::string_view at) const {
    return fmt::format("line {}", 1 + std::count(text.data(), at.data(), '\n'));
}

void Source::fail(const std::string& cause) const { throw InputError(fmt::format("{}: {}", name, cause)); }

void Source::fail_at(std::string_view at, const std::string& cause) const {
    if (!has_lines) fail(cause);
    const std::string_view before = text.substr(0, at.data() - text.data());
    const std::size_t column = before.size() - (before.rfind('\n') + 1) + 1;
    const std::string position = column > 1 ? fmt::format(", character {}", column) : "";
    throw InputError(fmt::format("{}, {}{}: {}", name, line_of(at), position, cause));
}

std::string upper(std::string_view text) {
    std::string result(text);
    for (char& c : result) c = upper(c);
    return result;
}

std::string_view trim(std::string_view text) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
    return text;
}

bool equals_any_case(std::string_view a, std::string_view b) {
    return std::ranges::equal(a, b, [](char x, char y) { return upper(x) == upper(y); });
}

bool starts_any_case(std::string_view text, std::string_view prefix) {
    return equals_any_case(text.substr(0, prefix.size()), prefix);
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

std::string_view take_line(std::string_view& rest) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    return line;
}

std::string_view take_word(std::string_view& rest) {
    while (!rest.empty() && is_blank(rest.front())) rest.remove_prefix(1);
    const std::string_view word = rest.substr(0, std::ranges::find_if(rest, is_blank) - rest.begin());
    rest.remove_prefix(word.size());
    return word;
}

std::string_view take_field(std::string_view& rest, std::string_view separators) {
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(separators)));
    const std::string_view field = rest.substr(0, rest.find_first_of(separators));
    rest.remove_prefix(field.size());
    return field;
}

std::string_view take_filled_line(std::string_view& rest) {
    while (!rest.empty()) {
        std::string_view line = take_line(rest);
        while (!line.empty() && is_blank(line.back())) line.remove_suffix(1);
        if (!line.empty()) return line;
    }
    return rest;
}

std::string_view word_after(std::string_view text, std::string_view key) {
    const std::size_t position = text.find(key);
    if (position == std::string_view::npos) return {};
    text.remove_prefix(position + key.size());
    return take_word(text);
}

std::optional<double> to_number(std::string_view word) {
    if (word.starts_with('+')) word.remove_prefix(1);
    double value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc{} || end != word.data() + word.size() || !std::isfinite(value))
        return std::nullopt;
    return value;
}

std::optional<int> to_count(std::string_view word) {
    if (word.empty() || !std::ranges::all_of(word, is_digit)) return std::nullopt;
    int value = std::numeric_limits<int>::max();
    std::from_chars(word.data(), word.data() + word.size(), value);
    return value;
}

bool is_utf8(std::string_view text) {
    while (!text.empty()) {
        const std::size_t size = character_size(text);
        if (size == 0) return false;
        text.remove_prefix(size);
    }
    return true;
}

std::string quote(std::string_view text) {
    constexpr std::size_t kLongest = 100;
    std::string result = "'";
    while (!text.empty() && result.size() <= kLongest) {
        const std::size_t size = character_size(text);
        const auto byte = static_cast<unsigned char>(text.front());
        if (size == 0 || byte < ' ' || byte == 0x7F) {
            result += fmt::format("\\x{:02X}", byte);
        } else {
            result += text.substr(0, size);
        }
        text.remove_prefix(std::max<std::size_t>(size, 1));
    }
    return result + (text.empty() ? "'" : "...'");
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
    constexpr std::size_t kCompared = 64;  // Keeps a refusal quick whatever the names' length.
    const std::string target = upper(word.substr(0, kCompared));
    std::string_view best;
    int fewest = std::numeric_limits<int>::max();
    for (const std::string_view candidate : candidates) {
        const int edits = edit_distance(target, upper(candidate.substr(0, kCompared)));
        if (edits < fewest) {
            fewest = edits;
            best = candidate;
        }
    }
    return std::string(best);
}

std::vector<std::string> split_lists(const std::vector<std::string>& values) {
    std::vector<std::string> items;
    for (std::string_view rest : values) {
        while (!rest.empty()) {
            const std::string_view item = trim(take_field(rest, ","));
            if (!item.empty()) items.emplace_back(item);
        }
    }
    return items;
}

}  // namespace esr::inline formats
