#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>

#include "engine/core/error.hpp"
#include "engine/core/stop.hpp"
#include "io/cli/input_options.hpp"
#include "io/cli/output_files.hpp"
#include "io/formats/fasta.hpp"
#include "io/formats/state_file.hpp"
#include "io/formats/text.hpp"
#include "io/formats/tsv.hpp"
#include "io/store/summary.hpp"
#include "io/store/topology_layout.hpp"

namespace esr {
namespace {

/// One model under one scheme, by their places in the store's lists.
struct Choice {
    std::size_t model = 0;
    std::size_t scheme = 0;
};

/// What is to be written.
struct Export {
    const StoreReader& store;
    const StoredRun& run;
    std::vector<Choice> choices;
    std::vector<int> rows;
    bool fill_gaps = false;

    [[nodiscard]] const std::string& label(Choice choice) const { return run.models[choice.model].label; }
    [[nodiscard]] Scheme scheme(Choice choice) const {
        return run.models[choice.model].schemes[choice.scheme];
    }
    /// The first three fields of a line of TSV.
    [[nodiscard]] std::string key(Choice choice, int row) const {
        return fmt::format("{}\t{}\t{}", tsv_field(label(choice)), scheme_name(scheme(choice)),
                           tsv_field(run.alignment.names[row]));
    }
    void warn_if_partial(Choice choice, std::size_t done) const {
        const std::size_t cells = rows.size() * run.alignment.columns();
        if (done < cells)
            note(fmt::format("{}, {}: partial, {} of {} cells done", label(choice),
                             scheme_name(scheme(choice)), done, cells));
    }
    [[nodiscard]] SchemeResults results(Choice choice) const {
        SchemeResults read = read_results(store, label(choice), scheme(choice));
        std::size_t done = 0;
        for (const int row : rows) done += std::ranges::count(done_marks(read, row), 1);
        warn_if_partial(choice, done);
        return read;
    }
    static std::span<const std::uint8_t> done_marks(const SchemeResults& results, int row) {
        return std::span(results.done).subspan(results.index(row, 0), results.columns);
    }
};

/// R and pandas both read NA as missing.
std::string number_field(double value) { return std::isnan(value) ? "NA" : fmt::format("{}", value); }

std::string residue_fields(const SchemeResults& results, std::size_t cell, char residue) {
    const Distribution& distribution = results.probabilities[cell];
    const int truth = single_state(state_set(residue));
    const int best = most_probable_state(distribution);
    const std::string scores = truth < 0 ? "NA\tNA\tNA"
                                         : fmt::format("{}\t{}\t{:d}", distribution[truth],
                                                       floored_log(distribution[truth]), best == truth);
    return fmt::format(
        "{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}", residue, kLetters[best], distribution[best], scores,
        results.steps[cell], results.error_estimate[cell], results.converged[cell],
        results.uninformed_tip[cell],
        results.scheme == Scheme::column ? number_field(results.column_log_likelihood[cell]) : "NA",
        fmt::join(distribution, "\t"));
}

void write_residues(std::ostream& out, const Export& what) {
    out << "model\tscheme\tsequence\tcolumn\tresidue\tsmp\tsmp_probability\ttrue_probability\ttrue_"
           "lnp\tcorrect\tsteps\t"
           "error_estimate\tconverged\tuninformed_tip\tcolumn_log_likelihood";
    for (const char letter : kLetters) out << "\tp_" << letter;
    out << '\n';
    for (const Choice choice : what.choices) {
        const SchemeResults results = what.results(choice);
        for (const int row : what.rows) {
            throw_if_stopped();
            const std::string key = what.key(choice, row);
            for (int column = 0; column < results.columns; ++column) {
                const std::size_t cell = results.index(row, column);
                if (results.done[cell] == 0) continue;
                out << key << '\t' << column + 1 << '\t'
                    << residue_fields(results, cell, what.run.alignment.rows[row][column]) << '\n';
            }
        }
    }
}

void write_sequences(std::ostream& out, const Export& what) {
    const Summary summary = summarise(what.store);
    const auto statistics = [&](Choice choice) -> const Statistics& {
        return summary.models[choice.model].schemes[choice.scheme].statistics;
    };
    std::vector<std::string> names;
    for (const Choice choice : what.choices) {
        for (const Statistic& statistic : statistics(choice)) {
            if (!statistic.by_sequence.empty() && std::ranges::count(names, statistic.name) == 0)
                names.push_back(statistic.name);
        }
    }
    out << fmt::format("model\tscheme\tsequence\tpartial\t{}\n", fmt::join(names, "\t"));
    for (const Choice choice : what.choices) {
        const Statistics& figures = statistics(choice);
        double all_done = 0;
        for (const int row : what.rows) {
            const double done = find_statistic(figures, "cells_done").by_sequence[row];
            all_done += done;
            if (done == 0) continue;
            out << what.key(choice, row) << '\t' << (done < what.run.alignment.columns() ? 1 : 0);
            for (const std::string& name : names) {
                const auto found = std::ranges::find(figures, name, &Statistic::name);
                out << '\t'
                    << (found == figures.end() || found->by_sequence.empty()
                            ? "NA"
                            : number_field(found->by_sequence[row]));
            }
            out << '\n';
        }
        what.warn_if_partial(choice, static_cast<std::size_t>(all_done));
    }
}

void write_state(std::ostream& out, const Export& what) {
    const Choice choice = what.choices.front();
    const SchemeResults results = what.results(choice);
    write_state_header(
        out,
        {fmt::format("Extant sequence reconstruction: model {}, scheme {}", what.label(choice),
                     scheme_name(results.scheme)),
         "State is the most probable residue; p_X is the probability of X, given that a residue is present"});
    for (const int row : what.rows)
        write_state_rows(out, what.run.alignment.names[row], results.row(row),
                         Export::done_marks(results, row));
}

void write_fasta(std::ostream& out, const Export& what) {
    const SchemeResults results = what.results(what.choices.front());
    Alignment predicted;
    for (const int row : what.rows) {
        predicted.names.push_back(what.run.alignment.names[row]);
        std::string& letters = predicted.rows.emplace_back(what.run.alignment.rows[row]);
        for (int column = 0; column < results.columns; ++column) {
            if (letters[column] == '-' && !what.fill_gaps) continue;
            const std::size_t cell = results.index(row, column);
            letters[column] =
                results.done[cell] != 0 ? kLetters[most_probable_state(results.probabilities[cell])] : 'X';
        }
    }
    out << format_fasta(predicted);
}

void write_moves(std::ostream& out, const Export& what) {
    out << "model\tscheme\tsequence\tcolumn\tresidue\trobinson_foulds\ttraining_gain\tlnp_shift\n";
    for (const Choice choice : what.choices) {
        if (what.scheme(choice) != Scheme::site) continue;
        std::ignore = what.results(choice);  // For its warning about cells that are not done.
        for (const TopologyFold& fold : read_topology_folds(what.store, what.label(choice))) {
            const auto [row, column] = fold.cell;
            if (fold.distance == 0 || std::ranges::count(what.rows, row) == 0) continue;
            out << fmt::format("{}\t{}\t{}\t{}\t{}\t{}\n", what.key(choice, row), column + 1,
                               what.run.alignment.rows[row][column], fold.distance, fold.gain, fold.shift);
        }
    }
}

struct Format {
    std::string_view name;
    void (*write)(std::ostream&, const Export&);
    bool holds_several;  ///< Whether it can tell models and schemes apart.
};
constexpr std::array<Format, 5> kFormats{{{"residues", write_residues, true},
                                          {"sequences", write_sequences, true},
                                          {"moves", write_moves, true},
                                          {"state", write_state, false},
                                          {"fasta", write_fasta, false}}};

std::vector<Choice> choose(const StoredRun& run, const std::vector<std::string>& models,
                           const std::vector<Scheme>& schemes) {
    const auto is_named = [](const StoredModel& model, const std::string& name) {
        return name == model.label || name == model.start.name;
    };
    std::vector<std::string> labels;
    labels.reserve(run.models.size());
    for (const StoredModel& model : run.models) labels.push_back(model.label);
    for (const std::string& name : models) {
        if (std::ranges::any_of(run.models, [&](const StoredModel& model) { return is_named(model, name); }))
            continue;
        throw InputError(
            fmt::format("the store has no model {}; it has {}", quote(name), fmt::join(labels, ", ")));
    }
    std::vector<Choice> choices;
    std::vector<Scheme> missing = schemes;
    for (std::size_t index = 0; index < run.models.size(); ++index) {
        const StoredModel& model = run.models[index];
        if (!models.empty() &&
            std::ranges::none_of(models, [&](const std::string& name) { return is_named(model, name); }))
            continue;
        for (std::size_t scheme = 0; scheme < model.schemes.size(); ++scheme) {
            if (schemes.empty() || std::ranges::count(schemes, model.schemes[scheme]) > 0)
                choices.push_back({index, scheme});
            std::erase(missing, model.schemes[scheme]);
        }
    }
    if (!missing.empty())
        throw InputError("the store has no " + scheme_name(missing.front()) + " results for these models");
    if (choices.empty()) throw InputError("the store has no cross-validation results");
    return choices;
}

class ExportCommand : public Command {
public:
    void declare(Options& options) override {
        options.push_back({"store", &store_, "RUN.h5", "The store", true});
        options.push_back({"--format", &format_, "NAME",
                           "residues, sequences or moves (TSV), state (as IQ-TREE's) or fasta"});
        options.push_back({"-m,--model", &models_, "MODEL", "Only this model; may be repeated"});
        options.push_back({"--scheme", &schemes_, "S,...", "Only these schemes"});
        options.push_back({"--sequences", &sequences_, "NAME,...", "Only these sequences"});
        options.push_back({"--fill-gaps", &fill_gaps_, "", "In FASTA, predict a residue for each gap too"});
        options.push_back({"-o,--output", &output_, "FILE", "Write here, not to standard output"});
        rule_.declare(options, "export");
    }

    void run(Executor& /*executor*/) override {
        const auto format = std::ranges::find_if(
            kFormats, [&](const Format& known) { return equals_any_case(known.name, format_); });
        if (format == kFormats.end())
            throw InputError("--format: " + quote(format_) +
                             " is not one of residues, sequences, moves, state and fasta");
        const StoreReader store(store_);
        const StoredRun run = read_run(store);
        if (format->write == write_moves && !run.topology_refits)
            throw InputError(store_ +
                             ": --format moves lists the folds that moved the tree, and this run had no "
                             "--topology-refits");
        const std::vector<Scheme> schemes = parse_schemes(schemes_);
        Export what{store, run, choose(run, models_, schemes), select_sequences(run.alignment, sequences_),
                    fill_gaps_};
        if (what.rows.empty()) {
            what.rows.resize(run.alignment.sequences());
            std::iota(what.rows.begin(), what.rows.end(), 0);
        }
        if (!format->holds_several && what.choices.size() > 1) {
            const Choice first = what.choices.front();
            if (first.model != what.choices.back().model || schemes.size() > 1) {
                throw InputError(fmt::format(
                    "--format {} holds one model and one scheme; choose them with -m and --scheme",
                    format->name));
            }
            note("writing the scheme " + scheme_name(what.scheme(first)) + "; --scheme chooses another");
        }
        if (output_.empty()) {
            format->write(std::cout, what);
        } else {
            OutputFiles files(rule_, {output_, {output_}});
            format->write(files.open(output_), what);
            files.commit();
        }
    }

private:
    OutputRule rule_;
    std::string store_;
    std::string format_ = "residues";
    std::string output_;
    std::vector<std::string> models_;
    std::vector<std::string> schemes_;
    std::vector<std::string> sequences_;
    bool fill_gaps_ = false;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace esr
