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
char add_residues(std::string& text, std::array<Call, kStates + 1> calls, double floor) {
    const auto take_best = [&] {
        return std::exchange(*std::ranges::max_element(calls, {}, &Call::probability), Call());
    };
    const Call best = take_best();
    text += best.letter;
    if (percent(best.probability) < 100) add_percent(text, best.probability);
    for (Call next = take_best(); next.probability >= floor; next = take_best()) add_lower_case(text, next);
    return best.letter;
}

std::string encode(const LogoSource& source, double floor) {
    const NodeView& node = source.node;
    std::string text;
    for (int column = 0; column < node.columns(); ++column) {
        const bool present = node.has_residue(column);
        if (!present || (!source.done.empty() && source.done[column] == 0)) {
            text += present ? '.' : '-';
            if (presence_in_doubt(node, column)) add_percent(text += '~', node.presence[column]);
            continue;
        }
        const char best = add_residues(text, node.calls(column), floor);
        if (source.truth.empty() && residue_in_doubt(node, column)) text += '?';
        if (presence_in_doubt(node, column)) add_percent(text += '~', node.presence[column]);
        const int truth = source.truth.empty() ? -1 : single_state(state_set(source.truth[column]));
        if (truth >= 0 && kLetters[truth] != best) add_lower_case(text += '!', node.calls(column)[truth]);
    }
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
