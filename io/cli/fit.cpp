#include "io/cli/fit.hpp"

#include <fmt/core.h>

#include <iostream>

#include "io/cli/input_options.hpp"
#include "io/cli/iqtree_flags.hpp"
#include "io/cli/json_output.hpp"
#include "io/cli/output_files.hpp"
#include "io/cli/progress.hpp"
#include "io/cli/scratch_search.hpp"
#include "io/cli/text_output.hpp"
#include "io/cli/tree_search.hpp"
#include "io/formats/newick.hpp"

namespace esr {

Fit fit_with_progress(Executor& executor, const Problem& problem) {
    Progress progress("fitting");
    const auto show = [&](const Bytes& /*state*/, const Convergence& so_far) {
        progress.status(fmt::format("iteration {}", so_far.iterations));
    };
    Fit fitted = fit(executor, problem, {{}, show});
    if (!fitted.convergence.converged) note("warning: the fit did not converge");
    return fitted;
}

namespace {

class FitCommand : public Command {
public:
    void declare(Options& options) override {
        input_.declare(options);
        options.push_back({"-o,--output", &prefix_, "PREFIX",
                           "Also write PREFIX.treefile, and let a search resume after a stop"});
        declare_search(options, search_);
        options.push_back({"--json", &json_, "", "Print JSON, with every value at full precision"});
        run_.declare(options);
        rule_.declare(options, "fit");
    }

    void run(Executor& executor) override {
        run_.apply(executor);
        std::vector<std::string> paths;
        if (!prefix_.empty()) {
            check_prefix(prefix_);
            paths.push_back(prefix_ + ".treefile");
        }
        OutputFiles files(rule_, {prefix_, paths});
        ScratchSearch search(rule_, prefix_);
        const Problem given = input_.read_problem(OwnTree::optional);
        refuse_outgroup_as_output(prefix_, given.alignment);
        const Problem problem = search.complete(executor, given, input_.model_options, search_);
        const Fit fitted = fit_with_progress(executor, problem);
        for (const std::string& path : paths) files.open(path) << format_newick(fitted.tree) << '\n';
        files.commit();
        search.finish();
        std::cout << (json_ ? fit_json(fitted, problem.alignment) : fit_text(fitted, problem.alignment));
    }

private:
    InputOptions input_;
    SearchSettings search_;
    RunOptions run_;
    OutputRule rule_;
    std::string prefix_;
    bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> fit_command() { return std::make_unique<FitCommand>(); }

}  // namespace esr
