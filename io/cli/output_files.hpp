#pragma once

#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace esr {

/// A set of results. Each is written beside its place and moved there by `commit`, so a run that fails or is
/// stopped leaves earlier results as they were.
class OutputFiles {
public:
    /// Throws `InputError` where a path cannot be written, or would overwrite an input or a store.
    OutputFiles(const std::vector<std::string>& paths, const std::vector<std::string>& inputs);
    ~OutputFiles();
    OutputFiles(const OutputFiles&) = delete;
    OutputFiles& operator=(const OutputFiles&) = delete;

    /// For one of the constructor's paths.
    std::ostream& open(const std::string& path);
    void commit();

private:
    std::map<std::string, std::ofstream> files_;
};

/// Throws `InputError` unless -o gives the start of a file's name.
void check_prefix(const std::string& prefix);

}  // namespace esr
