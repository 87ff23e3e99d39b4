#include "workflows/posterior_input.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "workflows/resume.hpp"

namespace esr::workflows {

StoredPosterior read_posterior_of(const Context& context, const std::string& path, const Alignment& alignment,
                                  int most_samples) {
    StoredPosterior stored = read_posterior(path, most_samples);
    const Alignment& sampled = stored.posterior.alignment;
    const auto is_blank = [](const std::string& row) {
        return row.find_first_not_of('-') == std::string::npos;
    };
    if (std::ranges::all_of(sampled.rows, is_blank))
        throw InputError(path + ": these samples are from the prior, and saw no data");
    std::string difference = alignment_difference(sampled, alignment);
    if (difference.empty() && (sampled.alphabet != alignment.alphabet || sampled.is_3di != alignment.is_3di ||
                               sampled.mates != alignment.mates))
        difference = "other columns hold 3Di states, or are paired with them";
    if (!difference.empty())
        throw InputError(fmt::format("{}: these samples are of another alignment: {}", path, difference));
    if (!stored.converged) {
        context.note(fmt::format(
            "warning: the runs in {} never agreed, so what rests on its samples may look surer than it is",
            path));
    }
    return stored;
}

}  // namespace esr::workflows
