#include "cli/iqtree_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <variant>

#include "engine/core/error.hpp"
#include "io/formats/alignment/sequence_names.hpp"
#include "io/formats/text.hpp"
#include "workflows/inputs.hpp"

namespace esr::cli {
namespace {

/// `theirs` is a list, separated by blanks.
struct Flags {
    std::string_view theirs;
    std::string_view ours;
};

constexpr Flags kSynonyms[] = {{"-te", "-t"},       {"--aln --msa", "-s"},
                               {"-nt", "-T"},       {"-pre --prefix", "-o"},
                               {"-seed", "--seed"}, {"-st --seqtype", "--alphabet"},
                               {"-redo", "--redo"}, {"-bb --ufboot", "-B"},
                               {"-spp", "-p"},      {"-sp", "-Q"}};

constexpr std::string_view kModelChoices = "MF MFP TEST TESTNEW TESTONLY TESTNEWONLY";

constexpr const char* kStartAdvice =
    "leave it out; the search starts from neighbour-joining and parsimony trees";
constexpr const char* kOutgroupAdvice =
    "here -o names the output, and tree, cv and asr root the tree with --outgroup NAME,...";

// Each of ours follows "FLAG is IQ-TREE's: ".
constexpr Flags kAdvice[] = {
    {"-B -bb --ufboot", "esr tree -B 1000 runs the fast bootstrap"},
    {"-bnni --bnni -nm --nmax -bcor --bcor -nstep --nstep -beps --beps",
     "leave it out; the fast bootstrap, esr tree -B N, has no settings, and -b N searches each replicate in "
     "full"},
    {"-J --ufjack -j --jack", "esr has no jackknife; esr tree -B 1000 runs the fast bootstrap"},
    {"-wbt -wbtl --wbt --wbtl --boot-trees",
     "leave it out; esr tree -B N and -b N always write PREFIX.boottrees, with lengths"},
    {"-b --boot -bo --bonly -bc --bcon -con --con-tree --tbe",
     "esr tree -b N runs the standard bootstrap, and writes PREFIX.contree and PREFIX.boottrees"},
    {"-abayes --abayes",
     "leave it out; esr tree always gives aBayes supports, also for a tree given with -t"},
    {"-alrt --alrt -lbp --lbp",
     "esr has no such test; esr tree always gives aBayes supports, and bootstrap supports with -B N or -b N"},
    {"-asr --asr --ancestral",
     "leave it out; the command esr asr reconstructs the ancestors, into PREFIX.state"},
    {"-asr-min --asr-min",
     "esr asr always names the most probable residue, and --threshold marks doubtful sites"},
    {"-blfix --blfix -fixbr", "use --fixed-branches"},
    {"--show-lh -show-lh", "use esr fit with --fixed-branches, and a model with its values or --fixed-model"},
    {"--tree-fix -tree-fix -n",
     "leave it out; -t always keeps the topology, and without -t --starts N sets the search's effort"},
    {"-ninit --ninit -ntop --ntop -nbest --nbest -nstop --nstop -pers --perturb -sprrad --radius -allnni "
     "--allnni -fast --fast --runs",
     "--starts N sets the effort of the tree search, and --seed N gives another run"},
    {"-g", "esr has no constrained search; -t keeps a whole topology"},
    {"-mset --mset -madd --madd -mfreq --mfreq -mrate --mrate -msub --msub -cmin --cmin -cmax --cmax "
     "-mtree --mtree",
     "-m auto screens a fixed list of models; to compare your own, give esr cv one -m for each"},
    {"-merit --merit -AIC -AICc -BIC", "-m auto chooses by BIC, and esr models lists both AIC and BIC"},
    {"-p -q -Q -sp -spp", "fit, tree, models, cv, asr and simulate take parts, and this command does not"},
    {"--model-joint --init-model", "esr matrix FOLDER -o PREFIX estimates one matrix from many families"},
    {"-S", "parts share one topology here; give esr one alignment at a time, or the folder to esr matrix"},
    {"-spj --merge -rcluster --rcluster -rclusterf --rclusterf",
     "esr does not merge parts; esr cv compares the partitions that you give it"},
    {"-ft --tree-freq -fs --site-freq", "esr has no PMSF; give -m the mixture itself, such as LG+C20+G4"},
    {"-mwopt --mwopt --mix-opt", "ask for free weights in the model, as in -m LG+C20Opt+G4"},
    {"-a", "give the shape in the model, as in -m 'LG+G4{0.5}'"},
    {"-i", "give the invariable fraction in the model, as in -m 'LG+I{0.1}'"},
    {"-gmedian --gamma-median", "ask for it in the model, as in -m LG+G4a"},
    {"-ntmax --threads-max", "use -T N"},
    {"-mem --mem", "leave it out; esr works out its memory, and says if there is too little"},
    {"-safe --safe", "leave it out; esr always guards against underflow"},
    {"-keep-ident --keep-ident", "leave it out; esr always keeps identical sequences"},
    {"-quiet --quiet -v --verbose",
     "leave it out; results go to standard output, and all else to standard error"},
    {"--redo-tree --undo", "--redo starts again, and repeating a command without it resumes"},
    {"-cptime --cptime", "leave it out; esr saves its work as it goes"},
    {"-eps -me --epsilon", "leave it out; a fit runs to convergence, as do the folds of esr cv with --exact"},
    {"-rf -rf_all -rf_adj --tree-dist --tree-dist2", "esr distance A B gives the Robinson-Foulds distance"},
    {"--alisim", "the command esr simulate evolves sequences down a tree"},
    {"-z --trees -zb --test -zw -au --test-au --test-weight",
     "esr has no topology tests; esr fit -t FILE --tree-number N gives each tree's likelihood"},
    {"-wsl --sitelh -wslr -wsr --rate --mlrate",
     "esr writes no rates or likelihoods by site; "
     "esr cv --scheme column stores each column's held-out likelihood"},
    {"-czb --polytomy",
     "leave it out; a search always gives a binary tree, and counts the branches without length"},
    {"-maxtime", "use --time-limit TIME"},
    {"-starttree", kStartAdvice},
    {"-optalg -optalg_gammai -optlen -optfromgiven -opt_gamma_inv --opt-gamma-inv -blmin -blmax --alpha-min",
     "leave it out; esr's optimiser and its bounds have no settings"},
    {"-sup --support", "esr tree -t FILE -b N puts its own supports on a given tree"},
    // Flags that start like one of ours would otherwise be read as that with a value.
    {"--gcf --scf --scfl -lmap --lmap --symtest --date --terrace -fconst -bsam --sampling -rcluster "
     "--rcluster -rclusterf --rclusterf -wsp -wspm -wspr -wslm -wt --treels -blscale -mixlen -mredo --no-log",
     "leave it out; esr has no equivalent"},
    {"-V -version", "use esr --version"}};

bool is_among(std::string_view word, std::string_view list) {
    while (!list.empty())
        if (take_word(list) == word) return true;
    return false;
}

const Flags* find_flag(std::span<const Flags> table, std::string_view flag) {
    const auto found =
        std::ranges::find_if(table, [&](const Flags& row) { return is_among(flag, row.theirs); });
    return found != table.end() ? &*found : nullptr;
}

const Option* find_option(const Options& options, std::string_view flag) {
    const auto found = std::ranges::find_if(options, [&](const Option& option) {
        return flag.starts_with('-') && contains("," + option.names + ",", fmt::format(",{},", flag));
    });
    return found != options.end() ? &*found : nullptr;
}

bool is_prefix(std::string_view flag) { return flag == "-pre" || flag == "--prefix"; }

/// `flag` is as typed, and `option` is what it stands for.
std::string translate_value(const std::string& flag, const Option& option, std::string value) {
    if (flag == "-st" || flag == "--seqtype") {
        if (equals_any_case(value, "AA")) return "protein";
        throw InputError(
            fmt::format("{0} {1}: esr reads only amino acids ({0} AA), or 3Di states (--alphabet 3di)", flag,
                        quote(value)));
    }
    if (is_prefix(flag) && option.value_name.ends_with(".h5") && !value.ends_with(".h5"))
        return value + ".h5";
    if (is_file(value)) return value;
    if (option.names == "-m,--model" && is_among(upper(value), kModelChoices)) return kAutoModel;
    if (option.names == "-t,--tree" && is_among(value, "PARS RAND RANDOM BIONJ"))
        throw InputError(fmt::format("{} {} is IQ-TREE's: {}", flag, value, kStartAdvice));
    return value;
}

/// The command's option that a flag means, if any.
const Option* resolve(const std::string& command, const Options& options, const std::string& flag) {
    if (const Option* own = find_option(options, flag)) return own;
    if (const Flags* synonym = find_flag(kSynonyms, flag)) {
        if (const Option* meant = find_option(options, synonym->ours)) return meant;
        if (find_flag(kAdvice, flag) == nullptr) {
            throw InputError(fmt::format("{} is IQ-TREE's for {}, which esr {} does not take: leave it out",
                                         flag, synonym->ours, command));
        }
    }
    if (const Flags* advice = find_flag(kAdvice, flag))
        throw InputError(fmt::format("{} is IQ-TREE's: {}", flag, advice->ours));
    if (command == "models" && flag == "-m")
        throw InputError(
            "esr models screens its own list, and takes no -m; esr cv compares the models that you name");
    if (flag.size() > 2 && find_option(options, "-" + flag) != nullptr)
        throw InputError(fmt::format("{0} needs two dashes: use -{0}", flag));
    return nullptr;
}

/// Only switches and lists may be given twice, under one spelling or under two.
void refuse_repeat(const Option& option, const std::string& first, const std::string& second) {
    const bool is_list = std::holds_alternative<std::vector<std::string>*>(option.target);
    if (is_list || std::holds_alternative<bool*>(option.target)) return;
    if ((first == "-o" && is_prefix(second)) || (second == "-o" && is_prefix(first)))
        throw InputError(fmt::format("-o beside a prefix is IQ-TREE's outgroup: {}", kOutgroupAdvice));
    throw InputError(first == second ? first + " is given twice, and takes one value"
                                     : fmt::format("{} and {} are the same option: give one", first, second));
}

}  // namespace

std::vector<std::string> translate_iqtree_flags(const std::string& command, const Options& options,
                                                std::span<const std::string> words) {
    std::vector<std::string> ours;
    std::map<const Option*, std::string> given;
    std::size_t at = 0;
    for (; at < words.size() && words[at] != "--"; ++at) {
        const std::size_t equals = words[at].starts_with("--") ? words[at].find('=') : std::string::npos;
        const std::string flag = words[at].substr(0, equals);
        const Option* option = resolve(command, options, flag);
        if (option == nullptr) {
            ours.push_back(words[at]);
            continue;
        }
        if (const auto [earlier, is_new] = given.emplace(option, flag); !is_new)
            refuse_repeat(*option, earlier->second, flag);
        const std::string name = option->names.substr(option->names.rfind(',') + 1);
        if (equals != std::string::npos) {
            ours.push_back(name + "=" + translate_value(flag, *option, words[at].substr(equals + 1)));
            continue;
        }
        ours.push_back(name);
        if (!std::holds_alternative<bool*>(option->target) && at + 1 < words.size())
            ours.push_back(translate_value(flag, *option, words[++at]));
    }
    ours.insert(ours.end(), words.begin() + static_cast<std::ptrdiff_t>(at), words.end());
    return ours;
}

std::string command_advice(std::span<const std::string> words) {
    const auto has = [&](std::string_view flags) {
        return std::ranges::any_of(words, [&](const std::string& word) { return is_among(word, flags); });
    };
    if (has("-V -version")) return "use esr --version";
    if (has("-asr --ancestral")) return "esr asr reconstructs ancestors";
    if (has("MF TESTONLY TESTNEWONLY")) return "esr models compares models";
    if (has("-te --tree-fix")) return "esr fit fits a model on a given tree";
    return "esr tree searches for the tree, and esr cv cross-validates";
}

void refuse_outgroup_as_output(const Context& context, const std::string& output, const Alignment& alignment,
                               const std::string& store) {
    // --output and --prefix say what they mean.
    if (output.empty() || is_file(store) || !contains(context.command, " -o ")) return;
    const SequenceNames names(alignment);
    const auto is_sequence = [&](const std::string& name) { return names.find(name).has_value(); };
    // A list with one mistyped name is still an outgroup.
    if (!is_sequence(output) && std::ranges::none_of(split_lists({output}), is_sequence)) return;
    throw InputError(
        fmt::format("-o {} names a sequence, as IQ-TREE's outgroup does: {}. To give the output that name, "
                    "use --output",
                    quote(output), kOutgroupAdvice));
}

}  // namespace esr::cli
