// Which parts hold 3Di states.

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/alphabets.hpp"
#include "engine/core/error.hpp"
#include "models/library.hpp"
#include "workflows/parts/part_set.hpp"

namespace esr::workflows::inline parts {
namespace {

/// Fewer columns may be rich in 3Di's common letters by design, as a linker is.
constexpr std::size_t kLeastColumnsToJudge = 50;
/// In `log_odds_of_3di`. Five families' states lay 0.45 to 0.87 above their amino acids.
constexpr double kLeastContrast = 0.3;

/// Whether a part holds 3Di states though nothing says so. Where that is in doubt, throws `InputError`.
bool is_undeclared_3di(const Alignment& alignment, const PartSet& set, const PartDefinition& part,
                       bool is_expected) {
    const double odds = log_odds_of_3di(alignment, part.columns);
    if (odds < kLeastOddsOf3di) return false;
    const auto is_its_protein = [&](const PartDefinition& other) {
        return have_same_positions(alignment, other.columns, part.columns) &&
               log_odds_of_3di(alignment, other.columns) < std::min(kLeastOddsOf3di, odds - kLeastContrast);
    };
    if (is_expected) return true;
    if (part.columns.size() < kLeastColumnsToJudge) return false;
    if (std::ranges::any_of(set.file.parts, is_its_protein)) return true;
    if (odds < 0) return false;
    throw InputError(
        fmt::format("{}: the letters of the part {} are as common as 3Di states are. If they are those, give "
                    "it the data type 3DI or a 3Di matrix; if they are amino acids, give --alphabet protein",
                    part.place, quote(part.name)));
}

}  // namespace

void mark_alphabets(const Context& context, Alignment& alignment, std::vector<PartSet>& sets, bool declared,
                    bool has_3di_model) {
    std::vector<std::uint8_t> is_3di(alignment.columns(), alignment.alphabet == Alphabet::three_di ? 1 : 0);
    std::vector<std::vector<int>> parts;
    for (PartSet& set : sets) {
        for (PartDefinition& part : set.file.parts) {
            part.is_3di = part.is_3di || (!part.model.empty() && is_3di_model(own_model(set, part)));
            for (const int column : part.columns) is_3di[column] |= part.is_3di ? 1 : 0;
            parts.push_back(part.columns);
        }
    }
    for (const PartSet& set : sets) {
        for (const PartDefinition& part : set.file.parts) {
            if (declared || is_3di[part.columns.front()] != 0 ||
                !is_undeclared_3di(alignment, set, part, has_3di_model))
                continue;
            context.note(
                fmt::format("by its letters, the part {} holds 3Di states; --alphabet protein says otherwise",
                            quote(part.name)));
            for (const int column : part.columns) is_3di[column] = 1;
        }
    }
    for (const PartSet& set : sets) {
        for (const PartDefinition& part : set.file.parts) {
            const auto differs = [&](int column) { return is_3di[column] != is_3di[part.columns.front()]; };
            if (std::ranges::any_of(part.columns, differs))
                throw InputError(fmt::format("{}: the part {} has both amino acids and 3Di states",
                                             part.place, quote(part.name)));
        }
    }
    const auto states = std::ranges::count(is_3di, 1);
    if (states == alignment.columns()) alignment.alphabet = Alphabet::three_di;
    if (states == 0 || states == alignment.columns()) return;
    alignment.is_3di = std::move(is_3di);
    alignment.mates = find_mates(alignment, parts);
}

}  // namespace esr::workflows::inline parts
