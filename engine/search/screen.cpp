#include "engine/search/screen.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "engine/tasks/task_kind.hpp"
#include "models/library.hpp"
#include "models/vectors.hpp"

namespace esr::inline search {
namespace {

constexpr std::array kFrequencies{"", "+F", "+FO"};
constexpr std::array kRates{"",    "+I",  "+G4", "+I+G4", "+R2", "+R3", "+R4",
                            "+R5", "+R6", "+R7", "+R8",   "+R9", "+R10"};
constexpr std::array kMixtures{"+C60+G4", "+C20+G4"};
constexpr std::size_t kCounted = 1, kOptimised = 2;
constexpr std::size_t kGamma = 2, kFourFreeRates = 6;

/// A matrix and its frequencies get every kind of rates if they are within this of the best BIC or AIC.
constexpr double kFollowedGap = 10;
constexpr std::size_t kMostFollowed = 3;

using Criterion = double ScreenedModel::*;

/// Candidates that differ only in their rates are a family, and are adjacent.
std::size_t candidate(std::size_t family, std::size_t rates) { return family * kRates.size() + rates; }

CandidateFit fit_candidate(const Model& model, const Alignment& alignment, const Tree& tree,
                           const bool& fixed_branches) {
    const Fit fitted = fit_model(inline_executor(), {alignment, tree, model, fixed_branches});
    return {fitted.log_likelihood, fitted.free_parameters, fitted.convergence.converged};
}

const TaskKind kCandidates("screened models", fit_candidate);

class Screen {
public:
    Screen(Executor& executor, const Problem& problem, const std::function<Model(const std::string&)>& parse,
           TaskRecord<CandidateFit>& record)
        : executor_(executor), problem_(problem), parse_(parse), record_(record) {}

    std::vector<ScreenedModel> run() {
        std::vector<std::size_t> stage;
        for (std::size_t family = 0; family < names_.size() / kRates.size(); ++family)
            if (family % kFrequencies.size() <= kCounted) stage.push_back(candidate(family, kGamma));
        fit_all(stage);

        const std::set<std::size_t> families = leading_families();
        stage.clear();
        for (std::size_t rates = kFourFreeRates + 1; rates-- > 0;)
            for (const std::size_t family : families) stage.push_back(candidate(family, rates));
        fit_all(stage);
        add_free_rates(families);

        stage.clear();
        for (const Criterion criterion : {&ScreenedModel::bic, &ScreenedModel::aic}) {
            const std::size_t best = ranked(criterion).front();
            const std::size_t matrix = best / kRates.size() / kFrequencies.size();
            stage.push_back(candidate(matrix * kFrequencies.size() + kOptimised, best % kRates.size()));
        }
        if (stage[0] == stage[1]) stage.pop_back();
        fit_all(stage);

        return vector_of(ranked(&ScreenedModel::bic), [&](std::size_t index) { return result(index); });
    }

    /// After `run`.
    std::vector<ScreenedModel> run_mixtures(TaskRecord<CandidateFit>& record) {
        const std::vector<std::string> names = mixture_candidates();
        const std::size_t best = ranked(&ScreenedModel::bic).front() / kRates.size() / kFrequencies.size();
        const std::vector<std::size_t> tasks = indices_where(names.size(), [&](std::size_t index) {
            return index / kMixtures.size() == best || names[index].starts_with("LG+");
        });
        kCandidates.open(executor_, problem_.alignment, start_, problem_.fixed_branches)
            .run_missing(record, tasks, [&](std::size_t index) { return parse_(names[index]); });
        return vector_of(tasks, [&](std::size_t index) { return screened(record[index], names[index]); });
    }

private:
    void fit_all(const std::vector<std::size_t>& stage) {
        kCandidates.open(executor_, problem_.alignment, start_, problem_.fixed_branches)
            .run_missing(record_, stage, [&](std::size_t index) { return parse_(names_[index]); });
        fitted_.insert(stage.begin(), stage.end());
    }

    [[nodiscard]] ScreenedModel result(std::size_t index) const {
        return screened(record_[index], names_[index]);
    }

    [[nodiscard]] ScreenedModel screened(const CandidateFit& found, const std::string& name) const {
        const Fit fitted{.log_likelihood = found.log_likelihood, .free_parameters = found.free_parameters};
        return {found, name, aic(fitted), bic(fitted, problem_.alignment.columns())};
    }

    [[nodiscard]] std::vector<std::size_t> ranked(Criterion criterion) const {
        std::vector<std::size_t> order(fitted_.begin(), fitted_.end());
        std::ranges::stable_sort(order, {}, [&](std::size_t index) { return result(index).*criterion; });
        return order;
    }

    [[nodiscard]] std::set<std::size_t> leading_families() const {
        std::set<std::size_t> families;
        for (const Criterion criterion : {&ScreenedModel::bic, &ScreenedModel::aic}) {
            const std::vector<std::size_t> order = ranked(criterion);
            for (std::size_t k = 0; k < kMostFollowed; ++k) {
                if (result(order[k]).*criterion <= result(order[0]).*criterion + kFollowedGap)
                    families.insert(order[k] / kRates.size());
            }
        }
        return families;
    }

    /// One more category, for as long as the last one paid by either criterion.
    void add_free_rates(std::set<std::size_t> families) {
        for (std::size_t rates = kFourFreeRates; rates + 1 < kRates.size(); ++rates) {
            std::erase_if(families, [&](std::size_t family) {
                const ScreenedModel last = result(candidate(family, rates));
                const ScreenedModel before = result(candidate(family, rates - 1));
                return last.aic >= before.aic && last.bic >= before.bic;
            });
            fit_all(vector_of(families, [&](std::size_t family) { return candidate(family, rates + 1); }));
        }
    }

    Executor& executor_;
    const Problem& problem_;
    const std::function<Model(const std::string&)>& parse_;
    TaskRecord<CandidateFit>& record_;
    std::vector<std::string> names_ = screen_candidates(problem_.alignment.alphabet);
    std::set<std::size_t> fitted_;  ///< By this run's stages; the record may be ahead of them.
    Tree start_ = fit_model(executor_, problem_).tree;
};

}  // namespace

std::vector<std::string> screen_candidates(Alphabet alphabet) {
    std::vector<std::string> names;
    for (const std::string& matrix : matrix_names(alphabet))
        for (const char* frequencies : kFrequencies)
            for (const char* rates : kRates) names.push_back(matrix + frequencies + rates);
    return names;
}

std::vector<std::string> mixture_candidates() {
    std::vector<std::string> names;
    for (const std::string& matrix : matrix_names(Alphabet::protein))
        for (const char* mixture : kMixtures) names.push_back(matrix + mixture);
    return names;
}

std::vector<ScreenedModel> screen_models(Executor& executor, const Problem& problem,
                                         const std::function<Model(const std::string&)>& parse,
                                         TaskRecord<CandidateFit>& record,
                                         TaskRecord<CandidateFit>* mixtures) {
    Screen screen(executor, problem, parse, record);
    std::vector<ScreenedModel> models = screen.run();
    if (mixtures != nullptr) std::ranges::move(screen.run_mixtures(*mixtures), std::back_inserter(models));
    std::ranges::stable_sort(models, {}, &ScreenedModel::bic);
    return models;
}

std::vector<std::string> best_models(const std::vector<ScreenedModel>& screened, std::size_t count) {
    const auto by_aic = std::ranges::min_element(screened, {}, &ScreenedModel::aic);
    std::vector<std::string> names;
    for (auto model = screened.begin(); model != screened.end(); ++model)
        if (names.size() < count || model == by_aic) names.push_back(model->name);
    return names;
}

}  // namespace esr::inline search
