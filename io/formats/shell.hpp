#pragma once

// Commands as a POSIX shell reads them.

#include <string>
#include <string_view>
#include <vector>

namespace esr::inline formats {

/// With blanks between the words, and quotes around those that need them.
std::string shell_line(const std::vector<std::string>& words);

/// The words of such lines.
std::vector<std::string> shell_words(std::string_view text);

/// A word without the folders of any path in it that starts with `/`, `./` or `../`, for text that others
/// will read. A path may also follow an option, as in `--tree=/a/b`, or stand in a model's list.
std::string without_folders(std::string word);

}  // namespace esr::inline formats
