#include "io/formats/shell.hpp"

#include <algorithm>

#include "io/formats/text.hpp"

namespace esr::inline formats {
namespace {

std::string shell_word(std::string_view word) {
    const auto plain = [](char c) { return is_letter(c) || is_digit(c) || contains("+,-./:=@_%", {&c, 1}); };
    if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
    std::string quoted = "'";
    for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return quoted + "'";
}

}  // namespace

std::string shell_line(const std::vector<std::string>& words) {
    std::string line;
    for (const std::string& word : words) line.append(line.empty() ? "" : " ").append(shell_word(word));
    return line;
}

std::vector<std::string> shell_words(std::string_view text) {
    std::vector<std::string> words(1);
    bool quoted = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '\'') {
            quoted = !quoted;
        } else if (!quoted && is_blank(text[at])) {
            words.emplace_back();
        } else {
            if (!quoted && text[at] == '\\' && at + 1 < text.size()) ++at;
            words.back() += text[at];
        }
    }
    return words;
}

std::string without_folders(std::string word) {
    for (std::size_t at = 0; at < word.size(); ++at) {
        const bool after_short_option = at == 2 && word[0] == '-';
        if (at > 0 && !after_short_option && !contains("=,{+", {&word[at - 1], 1})) continue;
        const std::string_view path = std::string_view(word).substr(at, word.find_first_of(",{}", at) - at);
        // A slash at the end belongs to the last name.
        if (path.size() > 1 && (path.starts_with('/') || path.starts_with("./") || path.starts_with("../")))
            word.erase(at, path.rfind('/', path.size() - 2) + 1);
    }
    return word;
}

}  // namespace esr::inline formats
