#pragma once

#include <memory>
#include <string>

#include "engine/search/search.hpp"
#include "io/cli/output_rule.hpp"
#include "io/formats/model_string.hpp"

namespace esr {

/// Finds the tree and the model for a command that has no store of its own. Until that command has written
/// its files, PREFIX.search.h5 holds what is done, so that repeating it resumes.
class ScratchSearch {
public:
    /// With an empty prefix nothing is kept.
    ScratchSearch(const OutputRule& rule, const std::string& prefix);

    /// As `FamilySearch::complete`. A file that a run on other inputs left is replaced. `options` are
    /// those that the model was read with.
    Problem complete(Executor& executor, Problem given, const ModelOptions& options,
                     const SearchSettings& settings);

    /// Deletes the file, also where an earlier run left it and this one needed no search.
    void finish();

private:
    const OutputRule& rule_;
    std::string path_;
    std::unique_ptr<StoreWriter> store_;
};

}  // namespace esr
