#include "io/formats/family_folder.hpp"

#include <algorithm>
#include <filesystem>

#include "engine/core/error.hpp"
#include "io/formats/alignment/format.hpp"
#include "io/formats/paths.hpp"
#include "io/formats/tree/tree_file.hpp"

namespace esr::inline formats {
namespace {

namespace fs = std::filesystem;

/// A message lists so many files at most.
constexpr std::size_t kMostNamed = 10;

std::vector<fs::path> entries_of(const std::string& folder) {
    std::error_code error;
    std::vector<fs::path> paths = visible_entries(folder, error);
    if (error)
        throw InputError(
            fmt::format("{}: cannot read it as a folder of alignments: {}", folder, error.message()));
    return paths;
}

/// Each on a line of its own.
std::string first_lines(const std::vector<std::string>& lines) {
    std::string text;
    for (std::size_t k = 0; k < std::min(lines.size(), kMostNamed); ++k) text += "\n  " + lines[k];
    return lines.size() > kMostNamed ? fmt::format("{}\n  and {} more", text, lines.size() - kMostNamed)
                                     : text;
}

/// An `expected` file is one that the command was given for another purpose, or has written.
enum class Content : std::uint8_t { folder, special, ancestors, tree, expected, family };
constexpr std::array kContents{"a folder", "not a plain file", "a family's ancestors", "a tree"};

/// A file is a family unless it is plainly something else, so that a bad one is not passed over.
Content content_of(const std::string& path, const FolderOptions& options) {
    if (is_folder(path)) return Content::folder;
    std::error_code absent;
    if (fs::is_other(path, absent)) return Content::special;
    constexpr std::string_view kAncestors = ".ancestors.fasta";
    if (path.ends_with(kAncestors) &&
        fs::exists(path.substr(0, path.size() - kAncestors.size()) + ".fasta", absent))
        return Content::ancestors;
    const bool is_named = same_file(options.trees, path) ||
                          std::ranges::any_of(options.other_files, [&](const std::string& other) {
                              return same_file(other, path);
                          });
    try {
        const std::string text = read_text(path);
        if (is_named) parse_alignment({text, path}, options.family.reading);
        if (detect_format(text) != Format::newick) return Content::family;
        return same_file(options.trees, options.folder) ? Content::expected : Content::tree;
    } catch (const InputError&) {
        return is_named ? Content::expected : Content::family;
    }
}

/// The trees of the families, from any of the three kinds of source.
class TreeSource {
public:
    TreeSource(const FolderOptions& options, FamilyFolder& folder) : path_(options.trees), folder_(folder) {
        if (path_.empty() || is_folder(path_)) return;
        folder.tree_paths.push_back(path_);
        const std::string text = read_text(path_);
        if (options.family.tree_number) {
            trees_.push_back(require_tree({text, path_}, options.family.tree_number, folder.notes));
        } else {
            for_each_tree(
                {text, path_}, [&](Tree tree) { trees_.push_back(std::move(tree)); }, folder.notes);
        }
        if (trees_.size() == 1 || trees_.size() == folder.paths.size()) return;
        throw InputError(
            fmt::format("{}: it has {} trees, and {} has {} alignments. Give one for each, in the order of "
                        "their names, or one for all, or a folder with NAME.treefile for each NAME.fasta",
                        path_, trees_.size(), options.folder, folder.paths.size()));
    }

    /// `options` names the alignment of the family at `index`.
    Family read(FamilyOptions options, std::size_t index) {
        if (trees_.empty()) {
            if (!path_.empty())
                options.tree_path = folder_.tree_paths.emplace_back(find(options.alignment_path));
            return read_family(options);
        }
        const std::string text = read_text(options.alignment_path);
        AlignmentFile file = parse_alignment({text, options.alignment_path}, options.reading);
        if (trees_.size() > 1) {
            options.tree_path = fmt::format("tree {} of {}", index + 1, path_);
            return join_family(std::move(file), std::move(trees_[index]), options);
        }
        // A family may lack some of a shared tree's tips, but the tree may lack none of its sequences.
        const int sequences = read_family(options).alignment.sequences();
        options.tree_path = path_;
        FamilyOptions lenient = options;
        lenient.common_names = true;
        Family family = join_family(file, trees_.front(), lenient);
        if (family.alignment.sequences() < sequences)
            return join_family(std::move(file), trees_.front(), options);
        std::erase_if(family.notes, [](const std::string& note) { return note.starts_with("keeping the "); });
        return family;
    }

private:
    /// For x.fasta, it is x.fasta.treefile or x.treefile, or the same with another ending of trees.
    [[nodiscard]] std::string find(const fs::path& alignment) const {
        const fs::path plain = alignment.extension() == ".gz" ? alignment.stem() : alignment.filename();
        std::vector<std::string> found;
        for (const fs::path& stem : {alignment.filename(), plain, plain.stem()}) {
            for (const char* ending : {".treefile", ".tree", ".tre", ".nwk", ".newick", ".txt", ""}) {
                const fs::path path = fs::path(path_) / (stem.string() + ending);
                if (is_file(path) && !same_file(path, alignment) &&
                    std::ranges::count(found, path.string()) == 0)
                    found.push_back(path);
            }
        }
        if (found.size() == 1) return found.front();
        throw InputError(found.empty() ? fmt::format("{}: {} has no tree for it, such as {}.treefile",
                                                     alignment.string(), path_, plain.stem().string())
                                       : fmt::format("{}: both {} and {} could be its tree",
                                                     alignment.string(), found[0], found[1]));
    }

    std::string path_;
    FamilyFolder& folder_;
    std::vector<Tree> trees_;
};

/// Says which file it is about.
std::string about(const std::string& path, const std::string& text) {
    return contains(text, path) ? text : path + ": " + text;
}

}  // namespace

FamilyFolder read_family_folder(const FolderOptions& options,
                                const std::function<void(std::size_t files)>& after_file) {
    FamilyFolder folder;
    std::vector<std::string> skipped, remarks, faults;
    for (const fs::path& path : entries_of(options.folder)) {
        const Content content = content_of(path, options);
        if (content == Content::family) {
            folder.paths.push_back(path);
        } else if (content != Content::expected) {
            skipped.push_back(fmt::format("{}, which is {}", quote(path.filename().string()),
                                          kContents.at(static_cast<int>(content))));
        }
    }
    if (folder.paths.empty()) {
        throw InputError(fmt::format("{}: there is no alignment in this folder{}", options.folder,
                                     skipped.empty() ? "" : ", only" + first_lines(skipped)));
    }
    if (!skipped.empty()) folder.notes.push_back(options.folder + ": leaving out" + first_lines(skipped));

    TreeSource trees(options, folder);
    for (std::size_t index = 0; index < folder.paths.size(); ++index) {
        const std::string& path = folder.paths[index];
        FamilyOptions own = options.family;
        own.alignment_path = path;
        own.tree_path.clear();
        own.own_tree = OwnTree::ignored;
        try {
            folder.families.push_back(trees.read(own, index));
            for (const std::string& note : folder.families.back().notes) remarks.push_back(about(path, note));
        } catch (const InputError& error) {
            faults.push_back(about(path, error.what()));
        }
        after_file(folder.paths.size());
    }
    if (!faults.empty()) {
        throw InputError(fmt::format("{}: {} of its {} files cannot be used, so nothing was begun{}",
                                     options.folder, faults.size(), folder.paths.size(),
                                     first_lines(faults)));
    }
    if (!remarks.empty())
        folder.notes.push_back(options.folder + ": on reading its files" + first_lines(remarks));
    return folder;
}

}  // namespace esr::inline formats
