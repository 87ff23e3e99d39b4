#pragma once

#include "io/formats/model/model_string.hpp"
#include "io/tables/table.hpp"
#include "workflows/fingerprint.hpp"
#include "workflows/output/rule.hpp"
#include "workflows/resume.hpp"

namespace esr::workflows {

/// Keeps the tasks and the findings of a study. With an empty path it keeps nothing.
class StudyStore {
public:
    /// `study` is the subcommand.
    StudyStore(const Context& context, const Output& output, std::string study);

    [[nodiscard]] std::shared_ptr<const StoreReader> reader() const {
        return store_ ? store_->reader() : nullptr;
    }
    /// For a study that keeps more than tasks. It needs a path.
    [[nodiscard]] StoreWriter& writer() const { return *store_; }
    /// As `keep_first_reading`.
    void keep_reading(Model& model, const ModelOptions& options) const;

    /// Creates the store, or refuses one from another run. `inputs` lists all that the tasks depend on, and
    /// `gist` says it in words.
    void begin(const std::string& gist, const std::function<void(Fingerprint&)>& inputs);

    template <class Result>
    [[nodiscard]] OpenRecord<Result> records(const RowFormat<Result>& format, const std::string& unit) const {
        return [=, this](const std::string& name, std::size_t tasks) {
            return record(format, name, tasks, {name, tasks, unit});
        };
    }

    /// One table of tasks. Without `shown`, the caller reports the progress.
    template <class Result>
    [[nodiscard]] TaskRecord<Result> record(const RowFormat<Result>& format, const std::string& name,
                                            std::size_t tasks, const TaskProgress& shown = {}) const {
        return stored_record(shown.doing.empty() ? silent_ : context_, store_.get(), format,
                             format.layout(name, settings_, tasks), shown);
    }

    void finish(const Findings& findings) const;

private:
    const Context& context_;
    const Context silent_{.executor = context_.executor, .command = context_.command};
    std::string study_, settings_;
    std::unique_ptr<StoreWriter> store_;
};

}  // namespace esr::workflows
