#include "io/report/logos.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace esr::inline report {
namespace {

long percent(float probability) { return std::lround(100 * probability); }

void add_percent(std::string& text, float probability) {
    const long value = std::min(99L, percent(probability));
    text += static_cast<char>('0' + value / 10);
    text += static_cast<char>('0' + value % 10);
}

void add_lower_case(std::string& text, Call call) {
    text += static_cast<char>(call.letter - 'A' + 'a');
    add_percent(text, call.probability);
}

/// Returns the most probable letter.
char add_residues(std::string& text, std::array<Call, kStates + 1> calls, double floor, bool with_second) {
    const auto take_best = [&] {
        return std::exchange(*std::ranges::max_element(calls, {}, &Call::probability), Call());
    };
    const Call best = take_best();
    text += best.letter;
    if (percent(best.probability) < 100) add_percent(text, best.probability);
    for (Call next = take_best(); next.probability >= floor || (with_second && percent(next.probability) > 0);
         next = take_best()) {
        add_lower_case(text, next);
        with_second = false;
    }
    return best.letter;
}

void add_ancestors_column(std::string& text, const LogoSource& source, int column, double floor) {
    const NodeView& node = source.node;
    const char own = source.own[column];
    const bool residue = residue_in_doubt(node, column), presence = presence_in_doubt(node, column);
    char first = '-';
    if (own != '-' || residue || presence) {
        first = add_residues(text, node.calls(column), floor, residue);
    } else {
        text += first;
    }
    if (residue) text += '?';
    if (presence) add_percent(text += '~', node.presence[column]);
    if (own != first) text += {'=', own};
    if (source.altall[column] != own) text += {'>', source.altall[column]};
}

void add_tips_column(std::string& text, const LogoSource& source, int column, double floor) {
    const char own = source.own[column];
    char first = own == '-' || own == '?' ? '-' : '.';
    if (first == '.' && source.done[column] != 0) {
        first = add_residues(text, source.node.calls(column), floor, false);
        const int truth = single_state(state_set(own));
        if (truth >= 0 && kLetters[truth] == own && own != first)
            return add_lower_case(text += '!', source.node.calls(column)[truth]);
    } else {
        text += first;
    }
    if (own != first) text += {'=', own};
}

std::string encode(const LogoSource& source, double floor) {
    const auto add_column = source.altall.empty() ? add_tips_column : add_ancestors_column;
    std::string text;
    for (int column = 0; column < std::ssize(source.own); ++column) add_column(text, source, column, floor);
    return text;
}

}  // namespace

Logos encode_logos(const std::vector<LogoSource>& sources, std::size_t room) {
    Logos logos;
    for (const double floor : {0.02, 0.05, 0.1, 0.2, 1.0}) {
        logos = {.floor = floor};
        std::size_t used = 0;
        for (const LogoSource& source : sources) {
            std::string text = encode(source, floor);
            if ((used += text.size()) > room) break;
            logos.encoded.push_back(std::move(text));
        }
        if (used <= room) break;
    }
    logos.encoded.resize(sources.size());
    return logos;
}

}  // namespace esr::inline report
