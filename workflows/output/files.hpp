#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "io/store/posix_file.hpp"
#include "workflows/output/rule.hpp"

namespace esr::workflows::inline output {

// How a command knows its own files: beside those of `-o NAME`, the hidden file .NAME.esr lists them.

struct FileDigest {
    std::uint64_t bytes = 0;
    std::uint32_t checksum = 0;

    bool operator==(const FileDigest&) const = default;
};

FileDigest digest_file(const std::string& path);

struct WrittenFile {
    std::string command;  ///< The subcommand.
    FileDigest digest;
};

/// By what follows NAME in the file's name. A run that was killed while it replaced a file leaves two entries
/// for it, the old and the new.
using OutputRecord = std::multimap<std::string, WrittenFile>;

/// Empty if there is no such file. Lines that cannot be read are skipped, which only protects their files.
OutputRecord read_output_record(const std::string& path);
void write_output_record(std::ostream& out, const OutputRecord& record);

/// The files of one -o. Every path starts with the `Output`'s.
struct OutputSet {
    std::string command;  ///< The subcommand whose results they are.
    std::vector<std::string> paths;
    /// What the command writes under other options. Left from an earlier run, these would not match.
    std::vector<std::string> siblings;
    /// Knows the command's files by their content, where no record of them lies in the folder.
    std::function<bool(const std::string& path)> recognise;
};

/// A set of results. Each is written in a hidden folder and moved into place by `commit`, so a run that fails
/// or is stopped leaves earlier results as they were. A device or a pipe is written through.
class OutputFiles {
public:
    /// Throws `InputError` where a path cannot be written, or the rule protects what is there.
    OutputFiles(const Context& context, Output output, OutputSet set);
    ~OutputFiles();
    OutputFiles(const OutputFiles&) = delete;
    OutputFiles& operator=(const OutputFiles&) = delete;

    /// For one of the set's paths.
    std::ostream& open(const std::string& path);
    /// Ends one file early, where there are too many to keep open.
    void close(const std::string& path);
    /// Also removes the files that the command wrote under this name before, and has not written now.
    void commit();

private:
    struct File {
        std::filesystem::path place;  ///< With links followed. Empty for a device or a pipe.
        std::filesystem::path draft;
        std::unique_ptr<std::ofstream> stream;
        bool closed = false;
    };

    [[nodiscard]] std::filesystem::path hidden(const std::string& ending) const;
    [[nodiscard]] std::string ending_of(const std::string& path) const;
    [[nodiscard]] bool is_own(const std::string& path) const;
    void check_replaceable(const std::string& path) const;
    [[nodiscard]] std::vector<std::string> leftovers() const;
    [[nodiscard]] std::filesystem::path draft_record(const std::string& name,
                                                     const OutputRecord& record) const;
    void remove_drafts() const;

    const Context& context_;
    Output output_;
    OutputSet set_;
    std::string hidden_stem_;  ///< FOLDER/.NAME
    std::map<std::string, File> files_;
    OutputRecord record_;
    std::unique_ptr<FileLock> lock_;
};

/// Throws `InputError` unless -o gives the start of a file's name.
void check_prefix(const std::string& prefix);

}  // namespace esr::workflows::inline output
