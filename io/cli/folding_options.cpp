#include "io/cli/folding_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "engine/core/error.hpp"
#include "engine/core/stop.hpp"
#include "io/cli/study.hpp"
#include "io/formats/fasta.hpp"
#include "io/formats/names.hpp"
#include "io/formats/structure_files.hpp"

namespace esr {
namespace {

constexpr int kMostResidues = 10'000;

std::vector<Position> read_chain(const std::string& path, const std::string& chain) {
    const std::string text = read_text(path);
    return parse_pdb({text, path}, chain);
}

/// Folders are replaced by their PDB files. The order of the arguments does not matter.
std::vector<std::string> pdb_files(const std::vector<std::string>& paths) {
    std::vector<std::string> files;
    for (const std::string& path : paths) {
        if (!std::filesystem::is_directory(path)) {
            files.push_back(path);
            continue;
        }
        for (const auto& entry : std::filesystem::directory_iterator(path)) {
            std::string name = upper(entry.path().filename().string());
            if (name.ends_with(".GZ")) name.resize(name.size() - 3);
            if (!name.starts_with('.') && (name.ends_with(".PDB") || name.ends_with(".ENT")))
                files.push_back(entry.path().string());
        }
    }
    std::ranges::sort(files);
    return files;
}

struct NamedSequence {
    std::string name;
    std::string letters;
    std::string path;
};

std::vector<NamedSequence> read_sequences(const std::vector<std::string>& paths) {
    std::vector<NamedSequence> sequences;
    for (const std::string& path : paths) {
        const std::string text = read_text(path);
        const Source source{text, path};
        const Records records = parse_fasta(source);
        if (records.empty()) source.fail("holds no sequences");
        for (const Record& record : records) {
            std::string letters = upper(record.residues);
            if (letters.ends_with('*')) letters.pop_back();
            sequences.push_back({std::string(first_word(record.name)), std::move(letters), path});
        }
    }
    return sequences;
}

/// The letters in the columns where `guide` has a residue: one for each of the structure's.
std::string on_structure(const NamedSequence& sequence, const NamedSequence& guide, int residues) {
    const auto count = std::ranges::count_if(guide.letters, [](char letter) { return !is_gap(letter); });
    if (count != residues) {
        throw InputError(
            fmt::format("{}: {} has {} residues and the structure has {}; align the sequences with "
                        "the structure's own, and name that with --reference",
                        guide.path, quote(guide.name), count, residues));
    }
    if (sequence.letters.size() != guide.letters.size()) {
        throw InputError(fmt::format("{}: {} has {} columns and the reference has {}: they are not aligned",
                                     sequence.path, quote(sequence.name), sequence.letters.size(),
                                     guide.letters.size()));
    }
    std::string letters;
    for (std::size_t column = 0; column < guide.letters.size(); ++column) {
        if (!is_gap(guide.letters[column])) letters += sequence.letters[column];
    }
    return letters;
}

/// `esr asr` names the samples of NODE as NODE_sample1, NODE_sample2 and so on. Empty for other names.
std::string sampled_node(const std::string& name) {
    constexpr std::string_view kMark = "_sample";
    const std::size_t at = name.rfind(kMark);
    return at != std::string::npos && to_count(name.substr(at + kMark.size())) ? name.substr(0, at) : "";
}

}  // namespace

void FoldingOptions::declare(Options& options) {
    options.push_back({"--structure", &structure, "FILE", "The native structure, in PDB format", true});
    options.push_back({"--chain", &chain, "ID", "Its chain (default: the first)"});
    options.push_back(
        {"--decoys", &decoys, "PATH", "A PDB file, or a folder of them; may be repeated", true});
    options.push_back({"--energies", &energies, "FILE", "A table of contact energies, in kcal/mol", true});
    options.push_back(
        {"--residues", &residues, "N", "Use so many from each chain's start (default: the native's)"});
    options.push_back(
        {"--cutoff", &cutoff, "ANGSTROMS", "Residues are in contact when their CB atoms are so close"});
    options.push_back(
        {"--separation", &separation, "N", "And so far apart in the chain: 1 counts neighbours"});
    options.push_back({"--kt", &kt, "ENERGY", "kT, in kcal/mol"});
    options.push_back({"--conformations", &log10_conformations, "LOG10",
                       "log10 of the number of misfolded states, for each 300 residues"});
}

FoldingModel FoldingOptions::read() const {
    require_range("--cutoff", cutoff, 1, 20);
    require_range("--separation", separation, 1, kMostResidues);
    require_range("--kt", kt, 0.001, 1000);
    require_range("--conformations", log10_conformations, 0, 10'000);
    const std::vector<Position> native = read_chain(structure, chain);
    const int length = residues.value_or(static_cast<int>(native.size()));
    require_range("--residues", length, 2, kMostResidues);
    const std::string table = read_text(energies);
    FoldingModel model{
        length, {}, parse_contact_energies({table, energies}), kt, log10_conformations * length / 300};
    const auto add = [&](const std::string& path, const std::vector<Position>& positions) {
        throw_if_stopped();
        if (std::ssize(positions) < length) {
            throw InputError(
                fmt::format("{}: the chain has {} residues, and {} are needed; leave it out, or "
                            "lower --residues",
                            path, positions.size(), length));
        }
        Contacts contacts = find_contacts(std::span(positions).first(length), cutoff, separation);
        if (std::ranges::count(model.structures, contacts) > 0) {
            note(path + ": leaving it out, as it repeats the native structure or another decoy");
        } else {
            model.structures.push_back(std::move(contacts));
        }
    };
    add(structure, native);
    for (const std::string& path : pdb_files(decoys)) add(path, read_chain(path, ""));
    if (model.structures.size() < 3)
        throw InputError("--decoys must give two structures or more; in a folder they end in .pdb or .ent");
    return model;
}

std::string describe_folding(const FoldingModel& model) {
    return fmt::format("{} residues with {} native contacts, against {} decoys", model.residues,
                       model.structures.front().size(), model.structures.size() - 1);
}

std::vector<Section> score_sequences(const FoldingModel& model, const std::vector<std::string>& paths,
                                     const std::string& reference) {
    const std::vector<NamedSequence> sequences = read_sequences(paths);
    const auto guide = std::ranges::find(sequences, first_word(reference), &NamedSequence::name);
    if (!reference.empty() && guide == sequences.end())
        throw InputError("--reference: no sequence is named " + quote(reference));
    const Folding folding(model);
    TableBuilder scores, compared;
    std::vector<double> free_energies;
    std::map<std::string, std::vector<double>> samples;
    for (const NamedSequence& sequence : sequences) {
        throw_if_stopped();
        const Protein protein =
            folding.thread(on_structure(sequence, reference.empty() ? sequence : *guide, model.residues));
        const double free_energy = free_energies.emplace_back(folding.free_energy(protein));
        scores.text("sequence", "sequence", sequence.name);
        scores.text("file", paths.size() > 1 ? "file" : "", sequence.path);
        scores.number("missing", "missing", std::ranges::count(protein.states, kStates), 0);
        scores.number("free_energy", "free energy", free_energy, 3);
        scores.number("fitness", "folded", std::exp(folding.log_fitness(free_energy)));
        if (const std::string node = sampled_node(sequence.name); !node.empty())
            samples[node].push_back(free_energy);
    }
    for (std::size_t index = 0; index < sequences.size(); ++index) {
        const auto found = samples.find(sequences[index].name);
        if (found == samples.end()) continue;
        const std::vector<double>& sampled = found->second;
        const double own = free_energies[index];
        const double steadier = std::ranges::count_if(sampled, [&](double other) { return other < own; });
        compared.text("sequence", "sequence", sequences[index].name);
        compared.text("file", "file", sequences[index].path);
        compared.number("free_energy", "free energy", own, 3);
        compared.number("samples", "samples", sampled.size(), 0);
        compared.estimate("sample_mean", "their mean", sampled, 3);
        compared.number("difference", "difference", own - mean_of(sampled), 3);
        compared.number("more_stable_samples", "share more stable", steadier / sampled.size(), 3);
    }
    std::vector<Section> sections{
        {"sequences",
         "Free energy of folding, in kcal/mol",
         {describe_folding(model) + ".",
          "Lower is more stable. A missing residue makes no contact, so compare only "
          "sequences that miss the same ones."},
         scores.fields}};
    if (!compared.fields.empty())
        sections.push_back({"samples", "Each ancestor against its samples", {}, compared.fields});
    return sections;
}

}  // namespace esr
