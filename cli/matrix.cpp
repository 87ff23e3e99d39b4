#include "workflows/matrix.hpp"

#include <algorithm>

#include "cli/commands.hpp"
#include "io/tables/matrix_tables.hpp"
#include "workflows/output/files.hpp"

namespace esr::cli {

void run_matrix(CommandLine& line) {
    MatrixOptions options;
    bool json = false;
    line.add("folder", &options.folder, "FOLDER", "A folder with an alignment for each family", true);
    line.add("-t,--trees", &options.trees, "PATH",
             "Keep these topologies: a folder of trees named after the alignments, or a file with one for "
             "each or one for all");
    line.add("-m,--start", &options.start, "MATRIX",
             "The matrix to start from: a name or a PAML file (default: LG, or Q.3Di.AF for 3Di)");
    line.add("--rates", &options.rates, "MODEL,...",
             std::string("Each family takes the best of these by BIC (default: ") + kDefaultRates + ")");
    line.add("--rounds", &options.rounds, "N",
             "Search the trees and estimate the matrix at most so many times");
    line.add("--test", &options.test_folder, "FOLDER",
             "Score the new matrix and its rivals on these families");
    line.add("--test-trees", &options.test_trees, "PATH", "As --trees, for the test families");
    line.add("--against", &options.rivals, "MATRIX,...",
             "The rivals beside the start, or all (default: LG, WAG, JTT, Q.pfam and the three most like the "
             "new one)");
    line.add("--seed", &options.seed, "N", "For the test's held-out residues");
    // Of the options for one family, those on how to read its files apply here too.
    const std::size_t own = line.options.size();
    InputOptions input(line);
    constexpr std::array kShared{"--alphabet",      "--dots",        "--annotation-rows",
                                 "--keep-excluded", "--tree-number", "--common-names"};
    const auto is_for_one_family = [&](const Option& option) {
        return std::ranges::count(kShared, option.names) == 0;
    };
    line.options.erase(std::remove_if(line.options.begin() + own, line.options.end(), is_for_one_family),
                       line.options.end());
    add_study_output(line, options.output, json,
                     "A prefix for .paml, .treefile, .families.tsv and the store, .h5", "PREFIX");
    line.add_run_options();
    const Context& context = line.parse();

    check_prefix(options.output.path);
    options.family = input.family();
    print_findings(findings_of(build_matrix(context, options)), json);
}

}  // namespace esr::cli
