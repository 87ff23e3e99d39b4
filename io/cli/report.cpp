#include "io/report/report.hpp"

#include "engine/core/error.hpp"
#include "io/cli/input_options.hpp"
#include "io/cli/output_files.hpp"
#include "io/store/verdict.hpp"

namespace esr {
namespace {

/// Each brings some 60 kB of samples.
constexpr std::size_t kMostExamples = 20;

class ReportCommand : public Command {
public:
    void declare(Options& options) override {
        options.push_back({"store", &store_, "RUN.h5", "The store", true});
        options.push_back({"-o,--output", &output_, "REPORT.html", "The page to write", true});
        options.push_back(
            {"-m,--model", &model_, "MODEL", "Whose tree, logos and samples to show (default: the best)"});
        options.push_back(
            {"--sequences", &sequences_, "NAME,...",
             "The sequences to sample in figures 4f and 8 (default: three that span the family)"});
        options.push_back({"--seed", &seed_, "N", "For those samples"});
        rule_.declare(options, "report");
    }

    void run(Executor& /*executor*/) override {
        OutputFiles files(rule_, {output_, {output_}});
        const StoreReader store(store_);
        if (is_study_store(store)) {
            files.open(output_) << findings_html(store);
            files.commit();
            return;
        }
        const Summary summary = summarise(store);
        const ReportOptions options{choose_model(summary, model_),
                                    select_sequences(summary.run.alignment, sequences_), seed_};
        if (options.examples.size() > kMostExamples) {
            throw InputError("--sequences takes at most " + std::to_string(kMostExamples) + " names");
        }
        files.open(output_) << report_html(store, summary, options);
        files.commit();
        if (model_.empty() && summary.run.models.size() > 1) note(choice_note(summary));
        if (summary.partial) note("the report is partial: not every cell of the store is done");
    }

private:
    OutputRule rule_;
    std::string store_;
    std::string output_;
    std::string model_;
    std::vector<std::string> sequences_;
    std::uint64_t seed_ = 1;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace esr
