#include "models/library.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "models/published/tables.hpp"
#include "models/vectors.hpp"

namespace esr::inline models {
namespace {

bool same_name(std::string_view a, std::string_view b) {
    return std::ranges::equal(
        a, b, [](unsigned char x, unsigned char y) { return std::toupper(x) == std::toupper(y); });
}

constexpr std::array kAlphabets{Alphabet::protein, Alphabet::three_di};

const PublishedMatrix* find_published(std::string_view name, Alphabet alphabet) {
    for (const PublishedMatrix& matrix : published_matrices(alphabet)) {
        if (same_name(name, matrix.name)) return &matrix;
    }
    return nullptr;
}

/// Published frequencies are rounded.
SubstitutionClass as_class(const PublishedMatrix& matrix) {
    return {matrix.exchangeabilities, normalised(matrix.frequencies)};
}

}  // namespace

std::optional<SubstitutionClass> find_matrix(std::string_view name) {
    if (same_name(name, "Poisson")) {
        SubstitutionClass poisson;
        poisson.exchangeabilities.fill(1);
        poisson.frequencies.fill(1.0 / kStates);
        return poisson;
    }
    for (const Alphabet alphabet : kAlphabets) {
        if (const PublishedMatrix* matrix = find_published(name, alphabet)) return as_class(*matrix);
    }
    return std::nullopt;
}

std::vector<std::string> matrix_names() {
    std::vector<std::string> names = matrix_names(Alphabet::protein);
    for (const PublishedMatrix& matrix : published_matrices(Alphabet::three_di))
        names.emplace_back(matrix.name);
    return names;
}

std::vector<std::string> matrix_names(Alphabet alphabet) {
    std::vector<std::string> names{"Poisson"};
    for (const PublishedMatrix& matrix : published_matrices(alphabet)) names.emplace_back(matrix.name);
    return names;
}

std::optional<Alphabet> matrix_alphabet(std::string_view name) {
    for (const Alphabet alphabet : kAlphabets) {
        if (find_published(name, alphabet) != nullptr) return alphabet;
    }
    return std::nullopt;
}

bool is_3di_model(const Model& model) {
    constexpr double kLeastCorrelation = 0.6;
    const auto pattern = [](Exchangeabilities values) {
        for (double& value : values = normalised(values)) value = std::log(value + 1e-5);
        const double mean = sum_of(values) / kStatePairs;
        for (double& value : values) value -= mean;
        return values;
    };
    const auto dot = [](const Exchangeabilities& a, const Exchangeabilities& b) {
        return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    };
    const Exchangeabilities own = pattern(model.classes.front().exchangeabilities);
    return std::ranges::any_of(published_matrices(Alphabet::three_di), [&](const PublishedMatrix& matrix) {
        const Exchangeabilities known = pattern(as_class(matrix).exchangeabilities);
        // Equal exchangeabilities have no pattern but that of rounding.
        return dot(own, known) > kLeastCorrelation * std::sqrt((dot(own, own) + 1) * dot(known, known));
    });
}

std::vector<SubstitutionClass> find_rate_matrices(std::string_view name) {
    std::vector<SubstitutionClass> classes;
    for (const PublishedMatrix& matrix : published_rate_matrices()) {
        if (same_name(name, matrix.name.substr(0, matrix.name.size() - 1))) {
            classes.push_back(as_class(matrix));
        }
    }
    for (SubstitutionClass& member : classes) member.weight = 1.0 / classes.size();
    return classes;
}

std::vector<Profile> find_profiles(std::string_view name, double least_weight) {
    std::vector<Profile> profiles;
    double total = 0;
    for (const PublishedProfile& profile : published_profiles()) {
        if (!same_name(name, profile.mixture)) continue;
        profiles.push_back({normalised(profile.frequencies), std::max(profile.weight, least_weight)});
        total += profiles.back().weight;
    }
    for (Profile& profile : profiles) profile.weight /= total;
    return profiles;
}

}  // namespace esr::inline models
