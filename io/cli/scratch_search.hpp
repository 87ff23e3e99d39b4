#pragma once

#include <optional>
#include <string>

#include "engine/search/search.hpp"
#include "io/store/writer.hpp"

namespace esr {

/// Finds the tree and the model for a command that has no store of its own. Until that command has written
/// its files, PREFIX.search.h5 holds what is done, so that repeating it resumes.
class ScratchSearch {
public:
    /// With an empty prefix nothing is kept.
    explicit ScratchSearch(const std::string& prefix);

    /// As `FamilySearch::complete`. A file that a run on other inputs left is replaced.
    Problem complete(Executor& executor, const Problem& given, const SearchSettings& settings);

    /// Deletes the file.
    void finish();

private:
    std::string path_;
    std::optional<StoreWriter> store_;
};

}  // namespace esr
