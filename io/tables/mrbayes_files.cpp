#include "io/tables/mrbayes_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "engine/tasks/stop.hpp"
#include "io/formats/text.hpp"
#include "io/formats/tree/newick.hpp"
#include "models/vectors.hpp"

namespace esr::inline tables {
namespace {

constexpr std::size_t kLongestName = 99;
/// `sumt` takes these for commands wherever they stand.
constexpr std::array<std::string_view, 5> kKeywords{"BEGIN", "END", "ENDBLOCK", "TRANSLATE", "TREE"};
constexpr int kLineWidth = 100;
constexpr std::string_view kMatrixColumn = "aamodel";

/// MrBayes would read a name of digits as a taxon's number, and a dash after digits as a range.
std::string readable(std::string_view name) {
    const bool is_number = name.find_first_not_of("0123456789.") == std::string_view::npos;
    std::string word = is_number || std::ranges::count(kKeywords, upper(name)) > 0 ? "_" : "";
    for (const char c : name)
        word += is_letter(c) || is_digit(c) || c == '.' || (c == '-' && is_letter(name.front())) ? c : '_';
    return word.substr(0, kLongestName);
}

std::string heading(std::uint32_t id) { return fmt::format("[ID: {:010}]\n", id); }

std::string taxa_block(const std::vector<std::string>& words) {
    return fmt::format("begin taxa;\n\tdimensions ntax={};\n\ttaxlabels\n\t\t{}\n\t\t;\nend;\n", words.size(),
                       fmt::join(words, "\n\t\t"));
}

std::string begin_trees(const std::vector<std::string>& words) {
    std::string text = "begin trees;\n   translate\n";
    for (std::size_t row = 0; row < words.size(); ++row)
        text += fmt::format("{:8} {}{}\n", row + 1, words[row], row + 1 < words.size() ? ',' : ';');
    return text;
}

Tree numbered(Tree tree) {
    for (int node = 0; node < tree.size(); ++node)
        tree.label[node] = tree.is_tip(node) ? std::to_string(tree.sequence[node] + 1) : "";
    tree.length.back() = NAN;
    return tree;
}

/// A node's comment, its length, and the length's comment.
std::string annotated_branch(const SplitSummary& split) {
    const double sd = std::isnan(split.sd) ? 0 : split.sd;
    const auto [least, most] = std::ranges::minmax(split.by_run);
    const Marginal& length = split.length;
    return fmt::format(
        "[&prob={0:.8e},prob_stddev={1:.8e},prob_range={{{2:.8e},{3:.8e}}},prob(percent)=\"{4:.0f}\","
        "prob+-sd=\"{4:.0f}+-{5:.0f}\"]:{6:.8e}[&length_mean={7:.8e},length_median={6:.8e},"
        "length_95%HPD={{{8:.8e},{9:.8e}}}]",
        split.probability, sd, least, most, 100 * split.probability, 100 * sd, length.median, length.mean,
        length.low, length.high);
}

}  // namespace

std::vector<std::string> mrbayes_names(const std::vector<std::string>& names) {
    std::vector<std::string> words(names.size());
    std::set<std::string> taken;
    // A name that can stay as it is has the first claim to its spelling.
    for (std::size_t row = 0; row < names.size(); ++row)
        if (readable(names[row]) == names[row] && taken.insert(upper(names[row])).second)
            words[row] = names[row];
    for (std::size_t row = 0; row < names.size(); ++row) {
        if (!words[row].empty()) continue;
        const std::string stem = words[row] = readable(names[row]);
        for (int copy = 2; !taken.insert(upper(words[row])).second; ++copy) {
            const std::string ending = fmt::format("_{}", copy);
            words[row] = stem.substr(0, kLongestName - ending.size()) + ending;
        }
    }
    return words;
}

void MrBayesFiles::write_values(std::ostream& out, int run) const {
    const std::vector<double> codes = vector_of(results.posterior.matrices, [](const std::string& name) {
        return static_cast<double>(std::ranges::find(kMixedMatrices, name) - kMixedMatrices.begin());
    });
    // Under its own heading, MrBayes would give its own matrices' names to any numbers.
    const bool has_codes = std::ranges::count(codes, kMixedMatrices.size()) == 0;
    const std::vector<SampledValue> columns = sample_columns(results.posterior);
    out << heading(id) << "Gen\tLnL\tLnPr";
    for (const SampledValue& column : columns) {
        const bool renamed = !has_codes && column.name.starts_with(kMatrixColumn);
        out << '\t' << (renamed ? "matrix" + column.name.substr(kMatrixColumn.size()) : column.name);
    }
    out << '\n';
    for (int number = 0; number < results.summary.used.end; ++number) {
        const Sample one = sample(run, number);
        std::vector<double> numbers = sample_numbers(one);
        for (std::size_t k = 0; k < columns.size(); ++k)
            if (columns[k].is_matrix && has_codes)
                numbers[k] = codes.at(static_cast<std::size_t>(numbers[k]));
        out << fmt::format("{}\t{}\t{}\t{}\n", number * results.settings.sample_every, one.log_likelihood,
                           one.log_prior, fmt::join(numbers, "\t"));
    }
}

void MrBayesFiles::write_trees(std::ostream& out, int run) const {
    out << "#NEXUS\n"
        << heading(id) << "[Param: tree]\n"
        << begin_trees(mrbayes_names(results.posterior.alignment.names));
    for (int number = 0; number < results.summary.used.end; ++number) {
        throw_if_stopped();
        out << fmt::format("   tree gen.{} = [&U] {}\n", number * results.settings.sample_every,
                           format_newick(numbered(sample(run, number).tree)));
    }
    out << "end;\n";
}

void MrBayesFiles::write_data(std::ostream& out) const {
    const Alignment& alignment = results.posterior.alignment;
    const std::vector<std::string> words = mrbayes_names(alignment.names);
    out << fmt::format(
        "#NEXUS\nbegin data;\n\tdimensions ntax={} nchar={};\n\tformat datatype=protein gap=- "
        "missing=?;\n\tmatrix",
        alignment.sequences(), alignment.columns());
    for (int row = 0; row < alignment.sequences(); ++row) {
        std::string text = "\n" + words[row];
        for (int column = 0; column < alignment.columns(); ++column) {
            if (column % kLineWidth == 0) text += "\n\t";
            const int state = alignment.state(row, column);
            text += state >= 0 ? kLetters[state] : alignment.rows[row][column] == '-' ? '-' : '?';
        }
        out << text;
    }
    out << "\n\t;\nend;\n";
}

void MrBayesFiles::write_consensus(std::ostream& out) const {
    std::map<Split, const SplitSummary*> summaries;
    for (const SplitSummary& one : results.summary.splits) summaries.emplace(one.split, &one);
    Tree tree = numbered(results.consensus);
    const std::vector<Split> splits = node_splits(tree);
    std::vector<std::string> branches(tree.size());
    for (int node = 0; node < tree.root(); ++node)
        branches[node] = annotated_branch(*summaries.at(splits[node]));
    std::ranges::fill(tree.length, NAN);
    const std::vector<std::string> words = vector_of(results.posterior.alignment.names, newick_label);
    out << "#NEXUS\n"
        << heading(id) << taxa_block(words) << begin_trees(words)
        << fmt::format("   tree {} = [&U] {}\nend;\n",
                       results.rule == ConsensusRule::majority ? "con_50_majrule" : "con_all_compat",
                       format_newick(tree, branches));
}

void MrBayesFiles::write_topologies(std::ostream& out) const {
    out << "#NEXUS\n"
        << heading(id)
        << "[Every sampled topology, the most probable first. p is its probability, and P the sum so far.]\n"
        << begin_trees(vector_of(results.posterior.alignment.names, newick_label));
    double sum = 0;
    int rank = 0;
    for (const TopologySummary& one : results.summary.topologies) {
        throw_if_stopped();
        Tree tree = numbered(sample(one.run, one.sample).tree);
        std::ranges::fill(tree.length, NAN);
        sum += one.probability;
        out << fmt::format("   tree tree_{0} [p = {1:.3f}, P = {2:.3f}] = [&W {1:.9f}] {3}\n", ++rank,
                           one.probability, sum, format_newick(tree));
    }
    out << "end;\n";
}

}  // namespace esr::inline tables
