#include "io/formats/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "engine/core/tree.hpp"
#include "io/formats/text.hpp"
#include "models/vectors.hpp"

namespace esr::inline formats {
namespace {

/// How much of a name's spelling is ignored. Programs put `_` for each character that they dislike, or for
/// each run of them, and some dislike everything outside ASCII.
enum class Spelling : std::uint8_t { exact, each_mark, runs_of_marks, ascii_only };
/// Which side loses its words after the first, or Jalview's range of residues.
enum class Cut : std::uint8_t { neither, name, tip, name_range, tip_range, both_ranges };

struct Rule {
    Spelling spelling;
    Cut cut;
    bool first_word = false;  ///< With `tip_range`: the name is cut at its first blank too.
};

bool is_mark(char c, Spelling spelling) {
    if (static_cast<unsigned char>(c) >= 0x80) return spelling == Spelling::ascii_only;
    return spelling != Spelling::exact && !is_letter(c) && !is_digit(c);
}

std::string key_of(std::string_view name, Spelling spelling) {
    const bool collapse = spelling >= Spelling::runs_of_marks;
    std::string key;
    for (const char c : name) {
        if (!is_mark(c, spelling)) {
            key += c;
        } else if (!collapse || (!key.empty() && key.back() != '_')) {
            key += '_';
        }
    }
    if (collapse && key.ends_with('_')) key.pop_back();
    return key;
}

/// Rewriting loses marks and never swaps one for another: CD4_ may be CD4+, but CD4- may not.
bool only_lost_marks(std::string_view rewritten, std::string_view original) {
    std::size_t next = 0;
    for (const char c : rewritten) {
        if (c == '_' || is_blank(c) || !is_mark(c, Spelling::ascii_only)) continue;
        next = original.find(c, next);
        if (next++ == std::string_view::npos) return false;
    }
    return true;
}

/// The first and last residue in a name that has a range.
std::pair<int, int> range_of(std::string_view name) {
    const std::string_view range = first_word(name.substr(without_range(name).size() + 1));
    const std::size_t dash = range.find('-');
    return {to_count(range.substr(0, dash)).value_or(0), to_count(range.substr(dash + 1)).value_or(0)};
}

/// Trimming an alignment moves the ends of its ranges a little. Another domain of the protein lies elsewhere.
bool ranges_overlap(std::string_view a, std::string_view b) {
    const auto [first_a, last_a] = range_of(a);
    const auto [first_b, last_b] = range_of(b);
    const int shared = std::min(last_a, last_b) - std::max(first_a, first_b);
    return shared > std::min(last_a - first_a, last_b - first_b) / 2;
}

struct Completions {
    std::vector<std::pair<int, int>> pairs;  ///< A cut name, and the whole one.
    std::string ambiguity;
};

/// A cut leaves no name longer than the width, and every name that it shortened at that width, or one short
/// of it if a blank came last. So only the longest names count as cut, and either all of them find a whole
/// name or none does: seq_10 is not the start of seq_104.
Completions complete_cut_names(const std::vector<std::string>& cut, const std::vector<int>& free_cut,
                               const std::vector<std::string>& whole, const std::vector<int>& free_whole) {
    constexpr std::size_t kLeastWidth = 10;  // PHYLIP's.
    std::size_t width = 0;
    for (const std::string& name : cut) width = std::max(width, name.size());
    if (width < kLeastWidth) return {};
    std::multimap<std::string, int> keys;
    for (const int i : free_whole) {
        if (whole[i].size() > width) keys.emplace(key_of(whole[i], Spelling::ascii_only), i);
    }
    Completions result;
    std::set<int> used;
    for (const int i : free_cut) {
        const std::string key = key_of(cut[i], Spelling::ascii_only);
        if (cut[i].size() + 1 < width || key.empty()) continue;
        const auto starts = [&](auto entry) { return entry != keys.end() && entry->first.starts_with(key); };
        const auto first = keys.lower_bound(key);
        if (!starts(first) || !only_lost_marks(cut[i], whole[first->second])) {
            if (cut[i].size() == width) return {};
            continue;
        }
        if (cut[i].size() < width && key.size() < first->first.size() && first->first[key.size()] != '_')
            continue;
        if (starts(std::next(first))) {
            result.ambiguity =
                fmt::format("{} is ambiguous: it is the start of both {} and {}", quote(cut[i]),
                            quote(whole[first->second]), quote(whole[std::next(first)->second]));
        } else if (!used.insert(first->second).second) {
            return {};
        } else {
            result.pairs.emplace_back(i, first->second);
        }
    }
    return result;
}

struct Matcher {
    const std::vector<std::string>& names;
    const std::vector<std::string>& tips;
    NameMatch match{std::vector<int>(names.size(), kNone), std::vector<bool>(names.size()),
                    std::vector<bool>(tips.size())};

    struct Group {
        std::vector<int> names;
        std::vector<int> tips;
    };

    [[nodiscard]] std::string_view name_under(Rule rule, int i) const {
        if (rule.cut == Cut::name_range || rule.cut == Cut::both_ranges) return without_range(names[i]);
        if (rule.cut == Cut::tip_range && rule.first_word) return first_word(names[i]);
        return rule.cut == Cut::name ? first_word(names[i]) : names[i];
    }
    [[nodiscard]] std::string_view tip_under(Rule rule, int i) const {
        if (rule.cut == Cut::tip_range || rule.cut == Cut::both_ranges) return without_range(tips[i]);
        return rule.cut == Cut::tip ? first_word(tips[i]) : tips[i];
    }

    /// The names and tips still unmatched that the rule cannot tell apart, where there are both.
    [[nodiscard]] std::map<std::string, Group> groups(Rule rule) const {
        std::map<std::string, Group> result;
        for (int i = 0; i < names.size(); ++i) {
            if (match.tip[i] == kNone) result[key_of(name_under(rule, i), rule.spelling)].names.push_back(i);
        }
        for (int i = 0; i < tips.size(); ++i) {
            if (!match.taken[i]) result[key_of(tip_under(rule, i), rule.spelling)].tips.push_back(i);
        }
        std::erase_if(result, [](const auto& entry) {
            return entry.first.empty() || entry.second.names.empty() || entry.second.tips.empty();
        });
        return result;
    }

    [[nodiscard]] bool fits(Rule rule, int name, int tip) const {
        if (rule.cut == Cut::both_ranges && !ranges_overlap(names[name], tips[tip])) return false;
        const std::string_view a = name_under(rule, name);
        const std::string_view b = tip_under(rule, tip);
        return only_lost_marks(a, b) || only_lost_marks(b, a);
    }

    [[nodiscard]] bool name_is_first_word(Rule rule, int name) const {
        if (rule.cut == Cut::name_range || rule.cut == Cut::both_ranges)
            return name_under(rule, name).size() < first_word(names[name]).size();
        return rule.cut == Cut::name || rule.first_word;
    }

    void apply(Rule rule) {
        for (const auto& [key, group] : groups(rule)) {
            const int name = group.names.front();
            const int tip = group.tips.front();
            if (group.names.size() > 1 || group.tips.size() > 1 || !fits(rule, name, tip)) continue;
            match.tip[name] = tip;
            match.by_first_word[name] = name_is_first_word(rule, name);
            match.taken[tip] = true;
        }
    }

    /// Pairs the tips that were cut to a width with the names that they start, or else the other way round.
    void apply_width(bool tips_are_cut) {
        const auto free_names =
            indices_where<int>(names.size(), [&](int i) { return match.tip[i] == kNone; });
        const auto free_tips = indices_where<int>(tips.size(), [&](int i) { return !match.taken[i]; });
        const Completions found = tips_are_cut ? complete_cut_names(tips, free_tips, names, free_names)
                                               : complete_cut_names(names, free_names, tips, free_tips);
        if (match.ambiguity.empty()) match.ambiguity = found.ambiguity;
        for (const auto& [cut, whole] : found.pairs) {
            const int name = tips_are_cut ? whole : cut;
            const int tip = tips_are_cut ? cut : whole;
            match.tip[name] = tip;
            match.by_first_word[name] =
                tips_are_cut && key_of(first_word(names[name]), Spelling::ascii_only)
                                    .starts_with(key_of(tips[tip], Spelling::ascii_only));
            match.taken[tip] = true;
        }
    }

    [[nodiscard]] std::string find_ambiguity(Rule rule) const {
        for (const auto& [key, group] : groups(rule)) {
            const int name = group.names.front();
            const int tip = group.tips.front();
            if (!fits(rule, name, tip)) continue;
            if (group.names.size() > 1) {
                return fmt::format("the tip {} is ambiguous: it fits both {} and {}{}", quote(tips[tip]),
                                   quote(names[name]), quote(names[group.names[1]]),
                                   rule.cut == Cut::name ? ", in which the name is repeated" : "");
            }
            if (group.tips.size() > 1) {
                return fmt::format("the name {} is ambiguous: it fits both the tips {} and {}",
                                   quote(names[name]), quote(tips[tip]), quote(tips[group.tips[1]]));
            }
        }
        return {};
    }
};

std::string list_unmatched(const std::string& heading, const std::vector<std::string>& own,
                           const std::vector<std::string>& candidates) {
    constexpr std::size_t kListed = 20;
    constexpr std::size_t kCandidates = 20'000;  // Keeps a refusal quick.
    if (own.empty()) return {};
    const std::vector<std::string> searched(candidates.begin(),
                                            candidates.begin() + std::min(candidates.size(), kCandidates));
    std::string text = fmt::format("\n  {} only in the {}:", own.size(), heading);
    for (std::size_t i = 0; i < std::min(own.size(), kListed); ++i) {
        text += fmt::format("\n    {} (nearest: {})", quote(own[i]), quote(nearest(own[i], searched)));
    }
    if (own.size() > kListed) text += fmt::format("\n    and {} more", own.size() - kListed);
    return text;
}

}  // namespace

std::string_view first_word(std::string_view name) { return take_word(name); }

std::string_view without_range(std::string_view name) {
    for (const std::string_view text : {name, first_word(name)}) {
        const std::size_t slash = text.rfind('/');
        const std::size_t dash = text.rfind('-');
        if (slash == std::string_view::npos || dash == std::string_view::npos || dash < slash) continue;
        if (to_count(text.substr(slash + 1, dash - slash - 1)) && to_count(text.substr(dash + 1)))
            return text.substr(0, slash);
    }
    return {};
}

NameMatch match_names(const std::vector<std::string>& names, const std::vector<std::string>& tips) {
    std::vector<Rule> rules{{Spelling::exact, Cut::neither}, {Spelling::exact, Cut::name}};
    for (const Cut cut : {Cut::neither, Cut::name, Cut::tip}) {
        for (const Spelling spelling : {Spelling::each_mark, Spelling::runs_of_marks, Spelling::ascii_only}) {
            rules.push_back({spelling, cut});
        }
    }
    for (const Spelling spelling : {Spelling::exact, Spelling::runs_of_marks}) {
        rules.insert(
            rules.end(),
            {{spelling, Cut::name_range}, {spelling, Cut::tip_range}, {spelling, Cut::tip_range, true}});
    }
    rules.push_back({Spelling::exact, Cut::both_ranges});
    Matcher matcher{names, tips};
    for (const Rule rule : rules) matcher.apply(rule);
    for (const Rule rule : rules) {
        if (matcher.match.ambiguity.empty()) matcher.match.ambiguity = matcher.find_ambiguity(rule);
    }
    for (const bool tips_are_cut : {true, false}) matcher.apply_width(tips_are_cut);
    return std::move(matcher.match);
}

std::string describe_unmatched(const std::vector<std::string>& names, const std::vector<std::string>& tips,
                               const NameMatch& match) {
    std::vector<std::string> lone_names;
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (match.tip[i] == kNone) lone_names.push_back(names[i]);
    }
    std::vector<std::string> lone_tips;
    for (std::size_t i = 0; i < tips.size(); ++i) {
        if (!match.taken[i]) lone_tips.push_back(tips[i]);
    }
    return list_unmatched("tree", lone_tips, lone_names.empty() ? names : lone_names) +
           list_unmatched("alignment", lone_names, lone_tips.empty() ? tips : lone_tips);
}

}  // namespace esr::inline formats
