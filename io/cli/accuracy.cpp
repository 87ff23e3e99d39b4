#include "engine/studies/truth/accuracy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "engine/studies/truth/two_states.hpp"
#include "io/cli/node_options.hpp"
#include "io/cli/study.hpp"

namespace esr {
namespace {

/// Backward search measures half the square of this many trees.
constexpr int kMostBackwardTips = 1000;

std::string method_name(Method method) { return method == Method::fitch ? "fitch" : "ml"; }
std::string direction_name(Direction direction) {
    return direction == Direction::forward ? "forward" : "backward";
}

/// Both of the two values, or the one that the option names.
template <class Value>
std::vector<Value> one_or_both(const std::string& option, const std::string& given, Value first, Value second,
                               std::string (*name)(Value)) {
    if (equals_any_case(given, "both")) return {first, second};
    for (const Value value : {first, second}) {
        if (equals_any_case(given, name(value))) return {value};
    }
    throw InputError(
        fmt::format("{}: {} is not {}, {} or both", option, quote(given), name(first), name(second)));
}

Tree from_conservation(Tree tree) {
    // Nothing is left of the state after this length, which stands in for infinity.
    constexpr double kEndless = 400;
    for (int node = 0; node < tree.root(); ++node) {
        if (tree.length[node] < 0.5 || tree.length[node] > 1) {
            throw InputError(
                fmt::format("a conservation probability must be from 0.5 to 1, and the tree has {}; "
                            "for branch lengths use -m JC2",
                            tree.length[node]));
        }
        tree.length[node] = std::min(kEndless, length_of_conservation(tree.length[node]));
    }
    return tree;
}

void add_accuracy(TableBuilder& table, const Accuracy& accuracy) {
    constexpr std::array kBases{"exact", "bounded", "simulated"};
    table.number("accuracy", "accuracy", accuracy.value, 6);
    table.number("low", "low", accuracy.low, 6);
    table.number("high", "high", accuracy.high, 6);
    table.text("basis", "basis", kBases[static_cast<std::size_t>(accuracy.basis)]);
}

class AccuracyCommand : public Command {
public:
    void declare(Options& options) override {
        process_.declare(
            options,
            "JC2; conservation, to read the tree's lengths as probabilities of keeping one of two "
            "states; or a protein model with its values");
        nodes_.declare(options, "The node whose state is wanted (default: the root)");
        options.push_back({"--method", &method_, "NAME", "fitch, ml or both"});
        options.push_back({"--epsilon", &problem_.epsilon, "E",
                           "For two states, maximum likelihood is within a ratio of 1 - E of the truth"});
        options.push_back({"--sites", &problem_.sites, "N", "Sites to simulate, for protein models"});
        options.push_back({"--seed", &problem_.seed, "N", "For those sites"});
        options.push_back({"--select", &select_, "K", "Choose the K tips that best recover the node"});
        options.push_back({"--search", &search_, "NAME", "forward, backward or both"});
        output_.declare(options, "accuracy",
                        "Keep the tasks and findings in this store, to resume and for esr report");
        run_.declare(options);
    }

    void run(Executor& executor) override {
        run_.apply(executor);
        const auto methods = one_or_both("--method", method_, Method::fitch, Method::ml, method_name);
        const auto directions =
            one_or_both("--search", search_, Direction::forward, Direction::backward, direction_name);
        require_range("--epsilon", problem_.epsilon, 1e-9, 0.5);
        require_range("--sites", problem_.sites, 100, 100'000'000);
        const std::string model = read_problem();
        const int tips = static_cast<int>(visible_tips(problem_).size());
        if (tips == 0) throw InputError("the tree has no other tip than that node");
        if (select_) require_range("--select", *select_, 1, tips);
        if (select_ && directions.back() == Direction::backward && tips > kMostBackwardTips)
            throw InputError(fmt::format("backward search takes at most {} tips: use --search forward",
                                         kMostBackwardTips));

        if (!problem_.two_states && process_.store.empty())
            output_.keep_stored_reading(problem_.model, process_.model_options());
        const std::string& node = problem_.tree.label[problem_.node];
        output_.begin(fmt::format("node {} under {}, seed {}", node, model, problem_.seed),
                      study_context(problem_));
        AccuracyStudy study(executor, problem_, output_.runner("tasks"));
        TableBuilder figures, table;
        figures.text("node", "", node);
        figures.number("tips", "", tips, 0);
        for (const Method method : methods) {
            const Accuracy accuracy = study.accuracy(method);
            figures.number(method_name(method), "", accuracy.value);
            table.text("method", "method", method_name(method));
            add_accuracy(table, accuracy);
        }
        std::vector<Section> sections{
            {kFiguresSection, "", {}, figures.fields},
            {"methods", "The probability of recovering the state", describe(model, tips), table.fields}};
        if (select_) add_selections(sections, study, methods, directions, *select_);
        output_.finish(std::move(sections));
    }

private:
    /// Returns the model's name.
    std::string read_problem() {
        const bool conservation = equals_any_case(process_.model, "conservation");
        problem_.two_states = conservation || equals_any_case(process_.model, "JC2");
        Tree tree;
        if (problem_.two_states) {
            tree = conservation ? from_conservation(process_.read_tree()) : process_.read_tree();
        } else {
            ProcessOptions::Process process = process_.read();
            tree = std::move(process.tree);
            problem_.model = std::move(process.model);
        }
        const Alignment names = tip_names(tree);
        nodes_.check(names, tree);
        problem_.tree = nodes_.rooted(names, tree);
        const std::vector<int> chosen = nodes_.chosen(names, problem_.tree);
        if (chosen.size() > 1) throw InputError("this command takes one node");
        problem_.node = chosen.empty() ? problem_.tree.root() : chosen.front();
        if (!problem_.two_states) return problem_.model.name;
        return conservation ? "the conservation probabilities" : "JC2";
    }

    [[nodiscard]] std::vector<std::string> describe(const std::string& model, int tips) const {
        std::vector<std::string> text{
            fmt::format("At {}, from {} tips, under {}.", problem_.tree.label[problem_.node], tips, model)};
        if (problem_.node == problem_.tree.root()) text.push_back(nodes_.describe_root(problem_.tree, true));
        text.push_back(
            problem_.two_states
                ? "A bounded accuracy is sure to lie between low and high."
                : fmt::format("A simulated accuracy is an estimate from {} sites, with a 95% interval.",
                              problem_.sites));
        return text;
    }

    void add_selections(std::vector<Section>& sections, AccuracyStudy& study,
                        const std::vector<Method>& methods, const std::vector<Direction>& directions,
                        int count) const {
        TableBuilder curve, chosen;
        for (const Method method : methods) {
            for (const Direction direction : directions) {
                const TaxonSelection selection = study.select(method, direction, count);
                const auto add = [&](TableBuilder& table, int size) {
                    table.text("method", "method", method_name(method));
                    table.text("search", "search", direction_name(direction));
                    table.number("k", "k", size, 0);
                    table.text("tip", "adds", problem_.tree.label[selection.tips[size - 1]]);
                    add_accuracy(table, selection.curve[size - 1]);
                };
                for (int size = 1; size <= std::ssize(selection.tips); ++size) {
                    add(curve, size);
                    if (size <= count) add(chosen, size);
                }
            }
        }
        sections.push_back({"selection",
                            fmt::format("The {} tips that best recover it, by greedy search", count),
                            {"Each accuracy is that of the search's first k tips."},
                            chosen.fields});
        sections.push_back({"curve", "", {}, curve.fields});
    }

    ProcessOptions process_;
    NodeOptions nodes_;
    StudyOutput output_;
    RunOptions run_;
    AccuracyProblem problem_;
    std::string method_ = "both";
    std::string search_ = "both";
    std::optional<int> select_;
};

}  // namespace

std::unique_ptr<Command> accuracy_command() { return std::make_unique<AccuracyCommand>(); }

}  // namespace esr
