#include "io/formats/shell.hpp"

#include <gtest/gtest.h>

namespace esr::test {
namespace {

TEST(Shell, ALineReadsBackAsItsWords) {
    const std::vector<std::string> words{"cv", "", "it's", "$HOME `x`", "LG+G4{0.5}", "a\\b", "--mrca=A=b,c"};
    EXPECT_EQ(shell_words(shell_line(words)), words);
    EXPECT_EQ(shell_line({"-m", "LG+G4", "a b"}), "-m LG+G4 'a b'");
}

TEST(Shell, PathsLoseTheirFoldersAndNamesKeepTheirSlashes) {
    for (const auto& [word, shown] : {std::pair{"/home/a b/x.fasta", "x.fasta"},
                                      {"../c++/my.paml+F{0.1/0.2}", "my.paml+F{0.1/0.2}"},
                                      {"--tree=/a/b", "--tree=b"},
                                      {"-s/a/b", "-sb"},
                                      {"MIX{/a/x,./y}+G", "MIX{x,y}+G"},
                                      {"/a/decoys/", "decoys/"},
                                      {"Anc=Q9X/12-100,A/H1N1/7", "Anc=Q9X/12-100,A/H1N1/7"},
                                      {"/", "/"}})
        EXPECT_EQ(without_folders(word), shown);
}

}  // namespace
}  // namespace esr::test
