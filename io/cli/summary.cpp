#include "io/cli/summary.hpp"

#include <iostream>

#include "io/cli/json_output.hpp"
#include "io/cli/study.hpp"
#include "io/cli/text_output.hpp"

namespace esr {
namespace {

class SummaryCommand : public Command {
public:
    void declare(Options& options) override {
        options.push_back({"store", &store_, "RUN.h5", "The store", true});
        output_.declare(options);
    }
    void run(Executor& /*executor*/) override {
        const StoreReader store(store_);
        if (is_study_store(store)) {
            print_findings(read_findings(store), output_.json);
        } else {
            output_.print(summarise(store));
        }
    }

private:
    std::string store_;
    SummaryOptions output_;
};

}  // namespace

void SummaryOptions::declare(Options& options) {
    options.push_back({"--json", &json, "", "Print the summary as JSON"});
    options.push_back({"--totals", &totals, "", "Leave out the figures by sequence"});
}

void SummaryOptions::print(const Summary& summary) const {
    std::cout << (json ? summary_json(summary, !totals) : summary_text(summary, !totals));
}

std::unique_ptr<Command> summary_command() { return std::make_unique<SummaryCommand>(); }

}  // namespace esr
