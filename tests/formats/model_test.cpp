#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "io/formats/model/model_string.hpp"
#include "io/formats/model/paml.hpp"
#include "models/library.hpp"
#include "tests/formats/support.hpp"

namespace esr {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;
using test::refuses;
using test::repeated;

std::string fixed(const std::string& text) { return fixed_model_string(parse_model(text)); }

std::string exact_paml(const SubstitutionClass& process) {
    std::string text;
    for (int a = 1; a < kStates; ++a) {
        for (int b = 0; b < a; ++b)
            text += fmt::format("{}{}", process.exchangeabilities[pair_index(a, b)], b + 1 < a ? ' ' : '\n');
    }
    return text + fmt::format("\n{}\n", fmt::join(process.frequencies, " "));
}

/// 0.24 for the state at `peak`, and 0.04 for the others.
std::string peaked(int peak, const std::string& separator) {
    std::string text;
    for (int k = 0; k < kStates; ++k) text += (k == 0 ? "" : separator) + (k == peak ? "0.24" : "0.04");
    return text;
}

std::string report(const std::string& section) {
    return "IQ-TREE 2\n\nSUBSTITUTION PROCESS\n----\n\n" + section +
           "\n\nLog-likelihood of the tree: -1\n\nTree in newick format:\n\n(a,b,c);\n";
}

TEST(Library, EveryPublishedModelIsWellFormed) {
    for (const std::string& name : matrix_names()) {
        const StateVector frequencies = parse_model(name).classes.at(0).frequencies;
        EXPECT_NEAR(std::accumulate(frequencies.begin(), frequencies.end(), 0.0), 1, 1e-14) << name;
        EXPECT_EQ(fixed(upper(name)), name);
    }
    for (int size = 10; size <= 60; size += 10) {
        EXPECT_EQ(find_profiles(fmt::format("c{}", size)).size(), size);
        EXPECT_EQ(fixed(fmt::format("C{}", size)), fmt::format("Poisson+C{}+G4{{1}}", size));
    }
}

TEST(ModelStrings, FreeParametersAreCountedAsIqTreeDoes) {
    const std::vector<std::pair<std::string, int>> cases{{"LG", 0},
                                                         {"LG+F", 19},
                                                         {"LG+FO+G12", 20},
                                                         {"WAG+G+I+FQ", 2},
                                                         {"GTR20", 208},
                                                         {"GTR20+FQ", 189},
                                                         {"PROTGTR", 208},
                                                         {"JTT+R5", 8},
                                                         {"LG+I{0.1}+G{1}", 0},
                                                         {"LG4M", 1},
                                                         {"LG4X", 6},
                                                         {"LG4X+I", 7},
                                                         {"C10", 1},
                                                         {"LG+C20+R3", 4},
                                                         {"LG+C10+F+G", 30},
                                                         {"LG+C10Opt", 10},
                                                         {"LG+C10+G1", 0},
                                                         {"MIX{LG,WAG}+G", 2},
                                                         {"LG+FMIX{C10pi1,C10pi2}", 1}};
    for (const auto& [text, count] : cases) EXPECT_EQ(free_parameter_count(parse_model(text)), count) << text;
}

TEST(ModelStrings, SpellingsAgree) {
    const Cases cases{{" lg + g{0.5} + i{1e-1} ", "LG+I{0.1}+G4{0.5}"},
                      {"LG+IU{0.1}+G4m{0.5e+0}", "LG+I{0.1}+G4{0.5}"},
                      {"JTT-DCMut+GA{2}", "JTTDCMut+G4a{2}"},
                      {"LG+R2{0.5/2}{0.25/0.75}", "LG+R2{0.25,0.5,0.75,2}"},
                      {"LG+FU{" + peaked(1, "/") + "}", "LG+F{" + peaked(1, ",") + "}"},
                      {"LG+I+I+R2{0.5/2}{0.25/0.75}", "LG+I{0.1}+R2{0.25,0.5,0.75,2}"},
                      {"Poisson+FE", "Poisson"},
                      {"MIX{LG4M1,LG4M2,LG4M3,LG4M4}*G4{0.7}", "LG4M+G4{0.7}"},
                      {"PROTGTR{" + repeated("1/", 190) + "}+FE", "Poisson"}};
    for (const auto& [text, expected] : cases) EXPECT_EQ(fixed(text), expected);
    EXPECT_EQ(parse_model("LG+FC").frequency_mode, FrequencyMode::counted_residues);
    EXPECT_EQ(parse_model("PROTGTR").frequency_mode, FrequencyMode::optimised);
    // The third value of the upper triangle is A-D; that of the lower would be R-N.
    const Model listed = parse_model("PROTGTR{1/1/7/" + repeated("1/", 187) + "}");
    EXPECT_EQ(listed.classes[0].exchangeabilities[pair_index(0, 3)], 7);
}

TEST(ModelStrings, RefusalsNameTheCause) {
    const Cases cases{
        {"", "missing"},
        {"LG+", "missing"},
        {"WGA+G", "did you mean WAG?"},
        {"Q.pfma", "did you mean Q.pfam?"},
        {"LG+F0", "neither a known part"},
        {"LG+C15", "did you mean +C10?"},
        {"GTR+G", "DNA"},
        {"DEN+G", "known model that esr does not include: define it in a NEXUS file for --mdef"},
        {"ELM+C60", "--mdef"},
        {"LG+CF4", "known mixture"},
        {"MFP+G", "-m auto"},
        {"LG+I+I{0.2}", "both give"},
        {"EX2", "not supported"},
        {"lost/run.iqtree", "there is no file"},
        {"LG+G+R", "both give"},
        {"LG+F+FO", "both give"},
        {"LG+G0", "between 1 and"},
        {"LG+G99999999999", "limit of 256"},
        {"LG+G{0}", "alpha"},
        {"LG+G{0,5}", "one value"},
        {"LG+G{x}", "'x' is not a number"},
        {"LG+G{1", "never closed"},
        {"LG+I{1}", "0.99"},
        {"LG+IC", "not supported"},
        {"LG+F{1,2}", "expected 20 frequencies"},
        {"LG+R2{0.2,0.5,1.8,0.5}", "weights of +R sum to 2"},
        {"LG{1}", "takes no values"},
        {"LG4M+F", "own frequencies"},
        {"LG4M+G8", "tied"},
        {"LG4X+G4", "LG4X with +R4"},
        {"LG4X+C10", "cannot be added to a mixture"},
        {"MIX{LG:2,WAG}", "rates of their own"},
        {"GTR20{1," + repeated("0,", 189) + "}", "no way from A to N"}};
    for (const auto& entry : cases) EXPECT_TRUE(refuses([&] { parse_model(entry.first); }, entry.second));
}

TEST(MatrixFiles, AreReadWithRemarksAndZeros) {
    const test::Scratch scratch;
    SubstitutionClass matrix = parse_model("WAG").classes[0];
    const std::string text = exact_paml(matrix);
    EXPECT_EQ(fixed(scratch.file("my+matrix 1", "WAG, from 2001\n" + text + "\nA R N D 1 2\n") + "+G{2}"),
              "WAG+G4{2}");
    EXPECT_EQ(fixed("PROTGTR{" + scratch.file("tables", text + "\n1 2 3\n") + "}"), "WAG");
    matrix.frequencies.fill(2);
    matrix.frequencies[0] = matrix.exchangeabilities[0] = 0;
    const SubstitutionClass read = parse_model(scratch.file("zeros", exact_paml(matrix))).classes[0];
    EXPECT_EQ(read.exchangeabilities, matrix.exchangeabilities);
    EXPECT_NEAR(read.frequencies[0], 1e-6, 1e-11);
    EXPECT_NEAR(read.frequencies[1], 1.0 / 19, 1e-7);

    const Cases cases{{text.substr(0, 500), "cut off"},
                      {repeated(repeated("1 ", 20) + "\n", 21), "too many numbers"},
                      {"-" + text, "negative"},
                      {"1 2\n3 four", "line 2, character 3: found 3 numbers before 'four'"}};
    for (const auto& entry : cases) {
        EXPECT_TRUE(refuses([&] { parse_model(scratch.file("bad", entry.first)); }, entry.second));
    }
}

TEST(ProfileFiles, EveryFormGivesTheSameMixture) {
    const test::Scratch scratch;
    const std::string expected =
        fmt::format("LG+FMIX{{F{{{}}}:1:0.25,F{{{}}}:1:0.75}}", peaked(1, ","), peaked(4, ","));
    const std::string definitions =
        fmt::format("#nexus\nbegin models;\n[R-rich]\nfrequency r = {};\nfrequency c={};\n", peaked(1, " "),
                    peaked(4, "\n"));
    const std::string with_mixture = definitions + "frequency both = FMIX{r:1:0.25, c:1:0.75};\n";
    for (const std::string& form :
         {fmt::format("# two\n0.25 {}\n0.75 {}\n", peaked(1, " "), peaked(4, "\t")),
          fmt::format("\"r\",{},0.25\n\"c\",{},0.75\n", peaked(1, ","), peaked(4, ",")),
          fmt::format("20 A C D E F G H I K L M N P Q R S T V W Y\n2\n0.25 {}\n0.75 {}\n", peaked(14, " "),
                      peaked(1, " ")),
          with_mixture + "end;"}) {
        EXPECT_EQ(fixed("LG+" + scratch.file("profiles", form)), expected) << form;
        EXPECT_EQ(fixed("LG+FMIX{" + scratch.file("profiles", form) + "}"), expected) << form;
    }
    for (const std::string& form : {definitions + "end;", peaked(1, " ") + "\n" + peaked(4, " ")}) {
        const Model model = parse_model("LG+" + scratch.file("unweighted", form));
        EXPECT_TRUE(model.estimate_class_weights);
        EXPECT_EQ(model.classes.at(1).frequencies[4], 0.24);
    }
    const ModelOptions options{.definitions_path = scratch.file(
                                   "models", with_mixture + "model m = LG+both; model loop = loop; end;")};
    for (const char* text : {"LG+both", "M", "LG+FMIX{r:1:1,c:1:3}"}) {
        EXPECT_EQ(fixed_model_string(read_model(text, options).model), expected) << text;
    }
    EXPECT_TRUE(
        refuses([&] { parse_model("LG+" + scratch.file("sums", repeated("0.1 ", 20))); }, "sum to 1"));
    EXPECT_TRUE(refuses([&] { read_model("loop", options); }, "circle"));
    EXPECT_TRUE(refuses(
        [&] { parse_model("LG+" + scratch.file("sites", "1 " + peaked(0, " ") + "\n2 " + peaked(1, " "))); },
        "by site"));
    EXPECT_TRUE(refuses([&] { parse_model("LG+" + scratch.file("short", peaked(0, " ") + "\n0.5 0.5")); },
                        "line 2: found 2"));
}

TEST(ImportedFits, ABestModelStartsOrHolds) {
    const test::Scratch scratch;
    const std::string path = scratch.file(
        "LG+G.raxml.bestModel", "LG+FU{" + peaked(2, "/") + "}+IU{0.1}+G4m{0.8}, noname = 1-300\r\n");
    const Model start = parse_model(path);
    const Model held = read_model(path, {.hold_imported = true}).model;
    EXPECT_EQ(free_parameter_count(start), 21);
    EXPECT_FALSE(start.start_from_counts);
    EXPECT_EQ(free_parameter_count(held), 0);
    EXPECT_EQ(fixed_model_string(start), "LG+F{" + peaked(2, ",") + "}+I{0.1}+G4{0.8}");
    EXPECT_EQ(fixed_model_string(held), fixed_model_string(start));
    EXPECT_EQ(held.name, path);
    EXPECT_TRUE(
        refuses([&] { parse_model(scratch.file("two", "LG, a = 1-5\nWAG, b = 6-9\n")); }, "partitioned"));
    EXPECT_TRUE(refuses([] { read_model("LG+G", {.hold_imported = true}); }, "needs values"));
}

TEST(ImportedFits, AReportStartsOrHolds) {
    const test::Scratch scratch;
    const std::string text = report(
        "Model of substitution: WAG+I+R2\n\nProportion of invariable sites: 0.2000\n"
        "Site proportion and rates:  (0.4000,0.5000) (0.4000,2.0000)");
    const std::string path = scratch.file("run.iqtree", text);
    const ModelInput start = read_model(path, {});
    EXPECT_TRUE(start.has_tree);
    EXPECT_EQ(free_parameter_count(start.model), 3);
    EXPECT_EQ(fixed_model_string(start.model), "WAG+I{0.2}+R2{0.5,0.5,0.5,2}");
    EXPECT_EQ(free_parameter_count(read_model(path, {.hold_imported = true}).model), 0);
    EXPECT_TRUE(refuses([&] { parse_model(scratch.file("cut", text.substr(0, 100))); }, "cut off"));
    EXPECT_TRUE(refuses(
        [&] { parse_model(scratch.file("parts", report("Edge-linked-proportional partition model"))); },
        "partitioned"));
}

TEST(ImportedFits, C60HasItsPublishedWeightsExceptInItsFirstReading) {
    for (const char* text : {"C60", "LG+C60+G4{0.5}", "LG+C60Opt"}) {
        EXPECT_NEAR(parse_model(text).classes.at(45).weight, 0.0004150083, 1e-9);
        const Model first = read_model(text, {.first_reading = true}).model;
        EXPECT_NEAR(first.classes.at(45).weight, 0.001 / (1.001 - 0.0004150083), 1e-9);
        EXPECT_EQ(parse_model(fixed_model_string(first)).classes.at(45).weight, first.classes.at(45).weight);
    }
    EXPECT_EQ(fixed_model_string(parse_model("LG+C60+G4{0.5}")), "LG+C60+G4{0.5}");
}

TEST(ImportedFits, C60KeepsTheWeightsOfTheReportsVersion) {
    const test::Scratch scratch;
    for (const double least : {0.0, kRaisedWeight}) {
        const std::vector<Profile> profiles = find_profiles("C60", least);
        std::string table = "Mixture model of substitution: LG+C60+G4\nNo Component Rate Weight\n";
        for (std::size_t k = 0; k < profiles.size(); ++k)
            table += fmt::format("{} LG 1.0000 {:.4f}\n", k + 1, profiles[k].weight);
        const std::string path = scratch.file("run", report(table + "\nGamma shape alpha: 1"));
        const Model model = parse_model(path);
        EXPECT_EQ(free_parameter_count(model), 1);
        EXPECT_NEAR(model.classes.at(45).weight, std::max(0.0004, least), 5e-5);
    }
}

TEST(ImportedFits, AReportOfAnotherModelIsNotTakenForOneOfOurs) {
    const test::Scratch scratch;
    const std::string mixture = "Mixture model of substitution: ";
    for (const std::string& section :
         {mixture + "LG4M*G4\nState frequencies: (empirical counts from alignment)\n",
          mixture + "LG4M+G4\nNo Component\n1 a 1 0.1\n2 b 1 0.2\n3 c 1 0.3\n4 d 1 0.4\n",
          mixture + "MIX{LG,WAG}\nNo Component\n1 LG 0.5 0.5\n2 WAG 1.5 0.5\n",
          std::string("Model of substitution: LG+SSF+F+G4\n")}) {
        const std::string path = scratch.file("run", report(section + "Gamma shape alpha: 1"));
        EXPECT_TRUE(refuses([&] { parse_model(path); }, "not supported"));
    }
}

TEST(ImportedFits, AReportsMatrixFileIsSoughtBesideIt) {
    const test::Scratch scratch;
    const std::string path = scratch.file("run.iqtree", report("Model of substitution: far/away/Q.mine"));
    EXPECT_TRUE(refuses([&] { parse_model(path); }, "put a copy beside"));
    EXPECT_EQ(fixed(scratch.file("Q.mine", exact_paml(parse_model("VT").classes[0]))), "VT");
    EXPECT_EQ(fixed(path), "VT");
}

}  // namespace
}  // namespace esr
