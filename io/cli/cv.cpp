#include <algorithm>

#include "engine/core/error.hpp"
#include "io/cli/calibration.hpp"
#include "io/cli/cv_plan.hpp"
#include "io/cli/cv_stages.hpp"
#include "io/cli/imported_models.hpp"
#include "io/cli/input_options.hpp"
#include "io/cli/iqtree_flags.hpp"
#include "io/cli/output_rule.hpp"
#include "io/cli/resources.hpp"
#include "io/cli/selection.hpp"
#include "io/cli/summary.hpp"
#include "io/cli/tree_search.hpp"
#include "io/store/checkpoint.hpp"
#include "io/store/summary.hpp"

namespace esr {
namespace {

constexpr std::array kPaperModels{"Poisson+FQ", "LG+FQ", "LG+FO", "LG+FO+G12", "LG+FO+G12+I", "GTR20+FO+G12"};
/// How many of the screened models `-m auto` takes.
constexpr std::size_t kAutoModels = 3;

/// The master reads one scheme at a time to resume and to summarise, and lists the cells of all. Every model
/// may have its ancestors on their way to the store at once.
double master_bytes(const Alignment& alignment, std::size_t models, std::size_t schemes) {
    constexpr double kBytesPerCell = 110;
    constexpr double kAncestorBytesPerCell = 420;
    return static_cast<double>(alignment.sequences()) * alignment.columns() *
           (kBytesPerCell + models * (kAncestorBytesPerCell + 2.0 * sizeof(Cell) * schemes));
}

bool is_fitted(const StoredModel& model) { return model.fit.has_value(); }

void store_summary(StoreWriter& store, const Summary& summary) {
    Restructuring change{summary_groups(summary.run)};
    const auto intact = [&](const std::string& group) { return store.reader()->has_record(group); };
    if (std::ranges::all_of(change.remove, intact)) return;
    change.add = summary_datasets(summary);

    if (std::ranges::all_of(summary.run.models, is_fitted)) change.remove.emplace_back(kCheckpointGroup);
    store.restructure(change);
}

class CvCommand : public Command {
public:
    void declare(Options& options) override {
        input_.declare(options);
        options.push_back(
            {"-o,--output", &output_, "RUN.h5", "The store; an existing one is resumed or extended", true});
        options.push_back({"--scheme", &schemes_, "S,...",
                           "site, sequence, sequence-refit, column (default: site,sequence)"});
        options.push_back({"--exact", &exact_, "", "Refit every fold to convergence"});
        options.push_back(
            {"--paper-models", &paper_models_, "", "Add the six models of Sennett and Theobald"});
        options.push_back(
            {"--topology-refits", &topology_refits_, "", "Let each site fold rearrange the tree too"});
        declare_search(options, search_);
        selection_.declare(options);
        summary_.declare(options);
        run_.declare(options);
        rule_.declare(options, "cv");
    }

    void run(Executor& executor) override {
        run_.apply(executor);
        CvSettings settings{output_, parse_schemes(schemes_), exact_};
        if (settings.schemes.empty()) settings.schemes = {Scheme::site, Scheme::sequence};
        if (paper_models_)
            input_.models.insert(input_.models.begin(), kPaperModels.begin(), kPaperModels.end());
        check_options(settings);
        std::vector<Problem> problems =
            input_.read_problems(topology_refits_ ? OwnTree::ignored : OwnTree::optional);
        settings.inputs = run_inputs(problems.front());
        settings.inputs.exact = exact_;
        settings.inputs.topology_refits = topology_refits_;
        const Alignment& alignment = settings.inputs.alignment;
        refuse_outgroup_as_output(output_, alignment, output_);
        settings.wanted = selection_.select(alignment);

        std::unique_ptr<StoreWriter> opened = rule_.open_store(output_);
        StoreWriter& store = *opened;
        keep_stored_readings(store.reader().get(), input_.model_options, problems);
        const auto is_auto = [](const Problem& problem) { return problem.model.name == kAutoModel; };
        if (settings.inputs.searched || std::ranges::any_of(problems, is_auto)) {
            claim_store(store, output_, settings.inputs);
            problems = FamilySearch(executor, &store, search_).complete(std::move(problems), kAutoModels);
        }
        const MemoryPlan memory = plan_memory(
            executor, problems, master_bytes(alignment, problems.size(), settings.schemes.size()));
        const CvPlan plan = prepare_store(store, std::move(problems), settings, memory.bytes_per_rank);
        compute_plan(executor, store, plan, settings, search_.seed, memory.side_by_side);
        Summary summary = summarise(*store.reader());
        complete_calibration(executor, store, summary);
        store_summary(store, summary);
        opened.reset();  // Printing into a closed pipe ends the program, and would leave the lock's file.
        summary_.print(summary);
    }

private:
    void check_options(const CvSettings& settings) const {
        check_search(search_);
        if (!topology_refits_) return;
        if (!input_.family.tree_path.empty())
            throw InputError(
                "-t fixes the topology, so --topology-refits cannot move it: leave one of them out");
        if (std::ranges::count(settings.schemes, Scheme::site) == 0)
            throw InputError("--topology-refits applies to the scheme site, which --scheme leaves out");
    }

    InputOptions input_;
    SearchSettings search_;
    SelectionOptions selection_;
    SummaryOptions summary_;
    RunOptions run_;
    OutputRule rule_;
    std::string output_;
    std::vector<std::string> schemes_;
    bool exact_ = false;
    bool paper_models_ = false;
    bool topology_refits_ = false;
};

}  // namespace

std::unique_ptr<Command> cv_command() { return std::make_unique<CvCommand>(); }

}  // namespace esr
