#include "engine/tasks/executor.hpp"

#include <map>
#include <utility>

#include "engine/tasks/stop.hpp"

namespace esr::inline tasks {
namespace {

std::map<std::string, const JobKind*>& job_kinds() {
    static std::map<std::string, const JobKind*> kinds;
    return kinds;
}

class InlineExecutor : public Executor {
public:
    Job open(const JobKind& kind, Bytes context) override {
        return {[function = kind.prepare(context)](std::size_t count, const auto& make, const auto& reduce) {
            for (std::size_t index = 0; index < count; ++index) {
                throw_if_stopped();
                reduce(index, function(make(index)));
            }
        }};
    }
    [[nodiscard]] int workers() const override { return 1; }
};

}  // namespace

JobKind::JobKind(std::string own_name, Prepare preparer)
    : name(std::move(own_name)), prepare(std::move(preparer)) {
    job_kinds()[name] = this;
}

const JobKind& JobKind::named(const std::string& name) { return *job_kinds().at(name); }

Executor& inline_executor() {
    static InlineExecutor executor;
    return executor;
}

}  // namespace esr::inline tasks
