#include "io/cli/scratch_search.hpp"

#include <fmt/core.h>

#include "engine/core/error.hpp"
#include "io/cli/imported_models.hpp"
#include "io/cli/input_options.hpp"
#include "io/cli/tree_search.hpp"
#include "io/store/resume.hpp"

namespace esr {
namespace {

/// Marks a store as one of these, and says which search it holds.
constexpr const char* kMark = "/scratch_search";

bool is_scratch_search(const std::string& path) {
    try {
        return is_hdf5_file(path) && StoreReader(path).has(kMark);
    } catch (const InputError&) {
        return false;
    }
}

}  // namespace

ScratchSearch::ScratchSearch(const OutputRule& rule, const std::string& prefix)
    : rule_(rule), path_(prefix.empty() ? "" : prefix + ".search.h5") {}

Problem ScratchSearch::complete(Executor& executor, Problem given, const ModelOptions& options,
                                const SearchSettings& settings) {
    check_search(settings);
    if (path_.empty() || (given.tree.size() > 0 && given.model.name != kAutoModel))
        return FamilySearch(executor, nullptr, settings).complete({given}).front();
    const StoredRun inputs = run_inputs(given);
    const auto mark = [&](const Model& model) {
        return fmt::format("{} {} {}", input_fingerprint(input_datasets(inputs)), model.name,
                           search_fingerprint(settings, model));
    };
    store_ = rule_.open_store(path_);
    if (const auto reader = store_->reader();
        reader && (!reader->has(kMark) || reader->text(kMark) != mark(given.model))) {
        if (!reader->has(kMark)) {
            throw InputError(path_ +
                             ": the search needs this name for its unfinished work, but it is another "
                             "command's store. It is left as it is; " +
                             kOtherNameOrRedo);
        }
        std::optional<Model> first = first_reading(given.model, options);
        if (first && reader->text(kMark) == mark(*first)) {
            take_first_reading(path_, std::move(*first), given.model);
        } else {
            note(path_ + " holds an unfinished search with other inputs or options, and is replaced");
            store_.reset();
            store_ = std::make_unique<StoreWriter>(path_, StoreWriter::Existing::replace);
        }
    }
    claim_store(*store_, path_, inputs,
                {text_dataset(kMark, {}, {mark(given.model)}, "What this unfinished search depends on")});
    return FamilySearch(executor, store_.get(), settings).complete({given}).front();
}

void ScratchSearch::finish() {
    if (!store_ && !rule_.is_input(path_) && is_scratch_search(path_))
        store_ = std::make_unique<StoreWriter>(path_);
    if (store_) store_->discard();
    store_.reset();
}

}  // namespace esr
