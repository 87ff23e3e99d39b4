#include "io/formats/model/model_grammar.hpp"

#include <algorithm>
#include <map>

#include "io/formats/alignment/format.hpp"
#include "io/formats/model/model_parts.hpp"
#include "io/formats/model/model_values.hpp"
#include "io/formats/model/paml.hpp"
#include "models/vectors.hpp"

namespace esr::inline formats::inline model {
namespace {

constexpr std::size_t kMaxParts = 16;
constexpr int kMaxNesting = 4;

/// Where one class takes its frequencies from.
struct Frequencies {
    FrequencyMode mode = FrequencyMode::fixed;
    std::optional<StateVector> values;  ///< Nothing: the matrix's own.
};

/// A class of a mixture as written: `NAME[:RATE[:WEIGHT]]`.
struct Member {
    SubstitutionClass process;
    FrequencyMode mode = FrequencyMode::fixed;
    std::optional<double> weight;
};

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
}

bool starts_with_number(std::string_view text) {
    return !text.empty() && (is_digit(text.front()) || text.front() == '.' || text.front() == '-');
}

std::optional<SubstitutionClass> published_matrix(const std::string& name) {
    if (name == "JTT-DCMUT") return find_matrix("JTTDCMut");
    if (name == "MTREV24") return find_matrix("mtREV");
    if (name.size() == 5 && name[4] >= '1' && name[4] <= '4') {
        const std::vector<SubstitutionClass> classes = find_rate_matrices(name.substr(0, 4));
        if (!classes.empty()) return classes[name[4] - '1'];
    }
    return find_matrix(name);
}

/// C10 has the published weights, and C10Opt frees them.
std::vector<Profile> published_profiles(std::string_view name, const ModelContext& context) {
    if (name.ends_with("OPT")) name.remove_suffix(3);
    return find_profiles(name, context.first_reading ? kRaisedWeight : 0);
}

/// One profile by IQ-TREE's name for it, such as C20pi7.
std::optional<StateVector> published_profile(std::string_view name) {
    if (name.size() < 6 || name.substr(3, 2) != "PI") return std::nullopt;
    const std::vector<Profile> profiles = find_profiles(name.substr(0, 3));
    const int number = to_count(name.substr(5)).value_or(0);
    if (number < 1 || number > profiles.size()) return std::nullopt;
    return profiles[number - 1].frequencies;
}

Exchangeabilities from_upper_triangle(const Source& source, std::string_view list) {
    const std::vector<double> given = parse_numbers(source, list);
    std::vector<double> lower = given;
    for (int a = 0, next = 0; a < kStates && given.size() == kStatePairs; ++a) {
        for (int b = a + 1; b < kStates; ++b) lower[pair_index(a, b)] = given[next++];
    }
    return to_exchangeabilities(source, list, lower);
}

/// Reads the text of one source: a model string, or a definition that one refers to.
class Parser {
public:
    Parser(const Source& source, const ModelContext& context, int nesting)
        : source_(source), context_(context), nesting_(nesting) {
        if (nesting > kMaxNesting) source.fail("definitions refer to each other too deeply, or in a circle");
    }

    Model parse(std::string_view text) {
        const std::vector<std::string_view> pieces = split_outside_braces(source_, text, "+*", kMaxParts);
        std::optional<ModelPart> frequencies;
        std::optional<ModelPart> invariable;
        std::optional<ModelPart> shape;
        for (std::size_t i = 0; i < pieces.size(); ++i) {
            const ModelPart part = parse_part(source_, pieces[i]);
            const auto keep_once = [&](std::optional<ModelPart>& slot, const char* what) {
                if (slot)
                    source_.fail_at(part.text, "{} and {} both give the {}", quote(slot->text),
                                    quote(part.text), what);
                slot = part;
            };
            if (i == 0) {
                if (!read_base(part)) read_matrix_file(pieces, i);
                continue;
            }
            const std::size_t gap = pieces[i].data() - pieces[i - 1].data() - pieces[i - 1].size();
            if (contains({pieces[i].data() - gap, gap}, "*")) model_.classes_tied_to_rates = true;
            if (is_invariable_part(part)) {
                // Some versions of IQ-TREE print +I+R as +I+I+R.
                if (invariable && part.name == invariable->name && part.lists == invariable->lists) continue;
                keep_once(invariable, "invariable fraction");
            } else if (is_shape_part(part)) {
                keep_once(shape, "rates of sites");
            } else if (named_frequencies(part)) {
                keep_once(frequencies, "frequencies");
            } else if (!read_profiles(part)) {
                read_profile_file(pieces, i);
            }
        }
        if (frequencies) apply_frequencies(*frequencies);
        if (invariable) apply_invariable_part(source_, *invariable, model_.site_rates);
        if (shape) apply_shape(*shape);
        if (model_.classes_tied_to_rates) check_ties(text);
        return std::move(model_);
    }

private:
    [[nodiscard]] const Definition* definition(const std::string& name) const {
        const auto found = context_.definitions.find(name);
        return found == context_.definitions.end() ? nullptr : &found->second;
    }

    /// A definition of frequencies has no matrix of its own.
    [[nodiscard]] Model parse_defined(const Definition& defined) const {
        const std::string text = (defined.is_model ? "" : "Poisson+") + defined.value;
        const Source source{text, defined.place, false};
        return Parser(source, context_, nesting_ + 1).parse(text);
    }

    /// A file's name may hold `+`, so it may take up several pieces. Moves `index` to the last of them.
    [[nodiscard]] std::optional<std::pair<std::string, std::string>> find_file(
        const std::vector<std::string_view>& pieces, std::size_t& index) const {
        for (std::size_t last = pieces.size(); last-- > index;) {
            std::string name(pieces[index].data(), pieces[last].data() + pieces[last].size());
            if (std::optional<std::string> text = context_.find_file(name)) {
                index = last;
                return std::pair{std::move(name), std::move(*text)};
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<SubstitutionClass> named_matrix(const ModelPart& part) const {
        if (is_one_of(part.name, {"GTR20", "PROTGTR"}) && !part.lists.empty()) {
            expect_lists(source_, part, 1, 1);
            const std::string list(part.lists.front());
            if (const auto text = context_.find_file(list)) return parse_paml({*text, list}, *text);
            SubstitutionClass process = *find_matrix("Poisson");
            process.exchangeabilities = from_upper_triangle(source_, part.lists.front());
            return process;
        }
        std::optional<SubstitutionClass> matrix = published_matrix(part.name);
        if (const Definition* defined = definition(part.name);
            defined != nullptr && defined->is_model && starts_with_number(defined->value)) {
            matrix = parse_paml({defined->value, defined->place, false}, defined->value);
        }
        if (matrix) expect_lists(source_, part, 0, 0);
        return matrix;
    }

    /// The first part, unless it names a file.
    bool read_base(const ModelPart& part) {
        const FrequencyMode usual = part.name == "GTR20"     ? FrequencyMode::counted
                                    : part.name == "PROTGTR" ? FrequencyMode::optimised
                                                             : FrequencyMode::fixed;
        if (const std::optional<SubstitutionClass> matrix = named_matrix(part)) {
            model_.classes = {*matrix};
            model_.classes.front().weight = 1;
            // A file in the braces brings its own frequencies.
            const bool lists_values = !part.lists.empty() && !context_.find_file(std::string(part.lists[0]));
            if (lists_values) model_.frequency_mode = usual;
        } else if (usual != FrequencyMode::fixed) {
            model_.classes = {*find_matrix("LG")};
            model_.estimate_exchangeabilities = true;
            model_.frequency_mode = usual;
        } else if (part.name == "MIX") {
            expect_lists(source_, part, 1, 1);
            set_members(part.text, read_members(part.lists.front(), &Parser::matrix_member));
        } else if (const Definition* defined = definition(part.name);
                   defined != nullptr && defined->is_model) {
            expect_lists(source_, part, 0, 0);
            model_ = parse_defined(*defined);
        } else if (is_one_of(part.name, {"LG4M", "LG4X"})) {
            expect_lists(source_, part, 0, 0);
            model_.classes = find_rate_matrices(part.name);
            model_.classes_tied_to_rates = true;
            set_free_shape(part.name == "LG4M" ? RateKind::gamma_mean : RateKind::free_rate, 4,
                           model_.site_rates);
        } else if (!published_profiles(part.name, context_).empty()) {
            model_.classes = {*find_matrix("Poisson")};
            read_profiles(part);
        } else {
            return false;
        }
        return true;
    }

    [[noreturn]] void fail_unknown_matrix(std::string_view name) const {
        const std::string key = upper(name);
        if (is_one_of(key, {"JC", "JC69", "K80", "K2P", "F81", "HKY", "HKY85", "TN", "TN93", "SYM", "GTR"})) {
            source_.fail_at(name, quote(name) + " is a model of DNA; the general one for proteins is GTR20");
        }
        if (is_one_of(key,
                      {"MF", "MFP", "TEST", "TESTNEW", "TESTONLY", "TESTNEWONLY", "TESTMERGE", "AUTO"})) {
            source_.fail_at(
                name, "to choose a model, give -m auto alone to esr cv, fit, tree or asr, or run esr models");
        }
        if (is_one_of(key, {"EX2", "EX3", "EHO", "EX_EHO", "UL2", "UL3", "NONREV"}) ||
            key.starts_with("NQ.")) {
            source_.fail_at(name, quote(name) + " is one of IQ-TREE's models that are not supported");
        }
        // Those of IQ-TREE, RAxML-NG, PhyML, PAML and Foldseek's users.
        if (is_one_of(key, {"DEN", "STMTREV", "ELM", "EAL", "GTRPMIX", "CF4", "AB", "CPREV64", "GCPREV",
                            "MTDEU", "MTORT", "MTPAN", "WAGSTAR", "3DI", "3DIPHY"}) ||
            key.starts_with("Q.3DI")) {
            source_.fail_at(name,
                            "{} is a known model that esr does not include: define it in a NEXUS "
                            "file for --mdef, or give a matrix as a file in PAML's format.{}",
                            quote(name), context_.missing_matrix_advice);
        }
        if (contains(key, "/") || key.ends_with(".IQTREE") || key.ends_with(".BESTMODEL")) {
            source_.fail_at(name, "there is no file " + quote(name) + "." + context_.missing_matrix_advice);
        }
        std::vector<std::string> names = matrix_names();
        names.insert(names.end(), {"GTR20", "LG4M", "LG4X", "C10", "C20", "C30", "C40", "C50", "C60"});
        source_.fail_at(name,
                        "{} is neither a known matrix nor a file; did you mean {}? --mdef "
                        "reads definitions of others.{}",
                        quote(name), nearest(name, names), context_.missing_matrix_advice);
    }

    void read_matrix_file(const std::vector<std::string_view>& pieces, std::size_t& index) {
        const auto file = find_file(pieces, index);
        if (!file) fail_unknown_matrix(pieces[index]);
        const Source source{file->second, file->first};
        if (detect_format(source.text) == Format::iqtree_report) {
            source.fail("a report is a whole model, and no parts can be added to it");
        }
        model_.classes = {parse_paml(source, source.text)};
    }

    [[nodiscard]] std::optional<StateVector> named_profile(const std::string& name) const {
        const Definition* defined = definition(name);
        if (defined == nullptr || defined->is_model || !starts_with_number(defined->value)) {
            return published_profile(name);
        }
        const Source source{defined->value, defined->place, false};
        return to_frequencies(source, source.text, parse_numbers(source, source.text));
    }

    [[nodiscard]] std::optional<Frequencies> named_frequencies(const ModelPart& part) const {
        if (is_one_of(part.name, {"F", "FC", "FO", "FU"})) {
            expect_lists(source_, part, part.name == "FU" ? 1 : 0, 1);
            if (part.lists.empty()) {
                if (part.name == "FC" && !context_.first_reading)
                    return Frequencies{FrequencyMode::counted_residues};
                return Frequencies{part.name == "FO" ? FrequencyMode::optimised : FrequencyMode::counted};
            }
            const std::string_view list = part.lists.front();
            const std::optional<std::string> text = context_.find_file(std::string(list));
            const Source source = text ? Source{*text, std::string(list)} : source_;
            const std::string_view values = text ? source.text : list;
            return Frequencies{.values = to_frequencies(source, values, parse_numbers(source, values))};
        }
        std::optional<StateVector> values = named_profile(part.name);
        if (!values && part.name.starts_with('F')) values = named_profile(part.name.substr(1));
        if (is_one_of(part.name, {"FQ", "FE"})) values = find_matrix("Poisson")->frequencies;
        if (!values) return std::nullopt;
        expect_lists(source_, part, 0, 0);
        return Frequencies{.values = values};
    }

    [[nodiscard]] Member with_frequencies(const SubstitutionClass& matrix, const ModelPart& part) const {
        std::optional<Frequencies> frequencies = named_frequencies(part);
        if (part.name == "EMPIRICAL") frequencies = {FrequencyMode::counted};
        if (part.name == "OPTIMIZE") frequencies = {FrequencyMode::optimised};
        if (!frequencies) {
            source_.fail_at(part.text,
                            "{} is neither a known profile nor a file; --mdef reads "
                            "definitions of profiles",
                            quote(part.text));
        }
        return {{matrix.exchangeabilities, frequencies->values.value_or(matrix.frequencies)},
                frequencies->mode};
    }

    [[nodiscard]] Member profile_member(std::string_view text) const {
        return with_frequencies(model_.classes.front(), parse_part(source_, text));
    }

    /// IQ-TREE's reports double the frequencies' part, as in LG+F+F, so the last one counts.
    [[nodiscard]] Member matrix_member(std::string_view text) const {
        const std::vector<std::string_view> pieces = split_outside_braces(source_, text, "+", 3);
        std::optional<SubstitutionClass> matrix = named_matrix(parse_part(source_, pieces.front()));
        if (!matrix) {
            const std::string name(pieces.front());
            const std::optional<std::string> file = context_.find_file(name);
            if (!file) fail_unknown_matrix(pieces.front());
            matrix = parse_paml({*file, name}, *file);
        }
        Member member{*matrix};
        for (std::size_t i = 1; i < pieces.size(); ++i) {
            member = with_frequencies(*matrix, parse_part(source_, pieces[i]));
        }
        return member;
    }

    [[nodiscard]] std::vector<Member> read_members(std::string_view list,
                                                   Member (Parser::*read)(std::string_view) const) const {
        std::vector<Member> members;
        for (const std::string_view item : split_outside_braces(source_, list, ",", kMaxProfiles)) {
            const std::vector<std::string_view> fields = split_outside_braces(source_, item, ":", 3);
            Member& member = members.emplace_back((this->*read)(fields.front()));
            if (fields.size() > 1 && to_number(fields[1]) != 1.0) {
                source_.fail_at(fields[1],
                                "the classes of a mixture cannot have rates of their own: write 1 here");
            }
            if (fields.size() < 3) continue;
            member.weight = to_number(fields[2]);
            if (!member.weight) source_.fail_at(fields[2], quote(fields[2]) + " is not a weight");
        }
        return members;
    }

    /// Weights are fixed if every member has one.
    void set_members(std::string_view at, std::vector<Member> members) {
        const auto from_data = [](const Member& member) { return member.mode != FrequencyMode::fixed; };
        if (std::ranges::count_if(members, from_data) > 1) {
            source_.fail_at(at, "only one class of a mixture can have counted or optimised frequencies");
        }
        std::stable_partition(members.begin(), members.end(), from_data);
        const auto weighted =
            std::ranges::count_if(members, [](const Member& m) { return m.weight.has_value(); });
        if (weighted != 0 && weighted != members.size()) {
            source_.fail_at(at, "give a weight to every class of the mixture, or to none");
        }
        auto weights = vector_of(members, [](const Member& member) { return member.weight.value_or(1); });
        weights = to_shares(source_, at, weights);
        model_.classes.clear();
        for (std::size_t k = 0; k < members.size(); ++k) {
            model_.classes.emplace_back(members[k].process).weight = weights[k];
        }
        model_.frequency_mode = members.front().mode;
        model_.estimate_class_weights = weighted == 0 && members.size() > 1;
    }

    void expect_one_matrix(std::string_view at) const {
        if (model_.classes.size() > 1) source_.fail_at(at, quote(at) + " cannot be added to a mixture");
    }

    void set_profiles(std::string_view at, const std::vector<Profile>& profiles, bool weighted) {
        const Exchangeabilities& shared = model_.classes.front().exchangeabilities;
        auto members = vector_of(profiles, [&](const Profile& profile) {
            return Member{{shared, profile.frequencies}, FrequencyMode::fixed, profile.weight};
        });
        set_members(at, std::move(members));
        model_.estimate_class_weights = !weighted && profiles.size() > 1;
    }

    /// Takes all but the matrix from a defined mixture of profiles.
    void adopt_profiles(std::string_view at, const Model& mixture) {
        const Exchangeabilities own = model_.classes.front().exchangeabilities;
        model_.classes = mixture.classes;
        for (SubstitutionClass& process : model_.classes) {
            if (process.exchangeabilities != mixture.classes.front().exchangeabilities) {
                source_.fail_at(at, quote(at) + " mixes matrices, so it has to come first");
            }
            process.exchangeabilities = own;
        }
        model_.estimate_class_weights = mixture.estimate_class_weights;
        model_.frequency_mode = mixture.frequency_mode;
        model_.site_rates = mixture.site_rates;
    }

    /// A part that turns the matrix into a mixture of profiles, unless it names a file.
    bool read_profiles(const ModelPart& part) {
        const Definition* defined = definition(part.name);
        const std::vector<Profile> published = published_profiles(part.name, context_);
        if (part.name != "FMIX" && defined == nullptr && published.empty()) return false;
        expect_one_matrix(part.text);
        const std::size_t lists = part.name == "FMIX" ? 1 : 0;
        expect_lists(source_, part, lists, lists);
        if (part.name == "FMIX") {
            const std::string list(part.lists.front());
            if (const std::optional<std::string> text = context_.find_file(list)) {
                read_profile_text(part.text, {*text, list});
            } else {
                set_members(part.text, read_members(part.lists.front(), &Parser::profile_member));
            }
        } else if (defined != nullptr) {
            adopt_profiles(part.text, parse_defined(*defined));
        } else {
            set_profiles(part.text, published, !part.name.ends_with("OPT"));
            set_free_shape(RateKind::gamma_mean, 4, model_.site_rates);
        }
        return true;
    }

    /// The file's one FMIX, or else all its profiles.
    void read_profile_text(std::string_view at, const Source& file) {
        if (detect_format(file.text) != Format::nexus) {
            const ProfileRows rows = parse_profile_rows(file);
            set_profiles(at, rows.profiles, rows.weighted);
            return;
        }
        const ModelContext context{context_.find_file, parse_definitions(file), {}, context_.first_reading};
        const Parser reader(file, context, nesting_ + 1);
        std::vector<const Definition*> mixtures;
        std::map<int, Profile> in_order;
        for (const auto& [name, defined] : context.definitions) {
            if (contains(upper(defined.value), "FMIX")) {
                mixtures.push_back(&defined);
            } else if (const std::optional<StateVector> profile = reader.named_profile(name)) {
                in_order[defined.position] = {*profile};
            }
        }
        if (mixtures.size() > 1) file.fail("defines several mixtures: give it to --mdef, and name one in -m");
        if (mixtures.size() == 1) {
            adopt_profiles(at, reader.parse_defined(*mixtures[0]));
            return;
        }
        if (in_order.empty() || in_order.size() > kMaxProfiles) {
            file.fail("must define between 1 and the limit of {} profiles", kMaxProfiles);
        }
        const auto profiles = vector_of(in_order, [](const auto& entry) { return entry.second; });
        set_profiles(at, profiles, false);
    }

    void read_profile_file(const std::vector<std::string_view>& pieces, std::size_t& index) {
        const std::string_view at = pieces[index];
        const auto file = find_file(pieces, index);
        if (!file) {
            const std::string_view name = at.substr(0, at.find('{'));
            if (const std::string key = upper(name); key == "CF4" || key.starts_with("UDM")) {
                source_.fail_at(
                    at,
                    "{} is a known mixture that esr does not include: give its NEXUS definition to --mdef",
                    quote(name));
            }
            source_.fail_at(at, "{} is neither a known part nor a file of profiles; did you mean +{}?",
                            quote(name),
                            nearest(name, {"G4", "F", "FO", "FQ", "I", "G", "R4", "C10", "C20", "C30", "C40",
                                           "C50", "C60", "FMIX"}));
        }
        expect_one_matrix(at);
        read_profile_text(at, {file->second, file->first});
    }

    /// On a mixture of profiles, as in IQ-TREE, +F adds a class and frees the weights.
    void apply_frequencies(const ModelPart& part) {
        std::vector<SubstitutionClass>& classes = model_.classes;
        Member member = with_frequencies(classes.front(), part);
        if (classes.size() == 1) {
            classes.front().frequencies = member.process.frequencies;
        } else {
            const auto shares_matrix = [&](const SubstitutionClass& process) {
                return process.exchangeabilities == member.process.exchangeabilities;
            };
            if (!std::ranges::all_of(classes, shares_matrix) ||
                model_.frequency_mode != FrequencyMode::fixed) {
                source_.fail_at(
                    part.text, "{} cannot be added to this mixture, whose classes have their own frequencies",
                    quote(part.text));
            }
            member.process.weight = 1.0 / (classes.size() + 1);
            for (SubstitutionClass& process : classes) process.weight *= 1 - member.process.weight;
            classes.insert(classes.begin(), member.process);
            model_.estimate_class_weights = true;
        }
        model_.frequency_mode = member.mode;
    }

    void apply_shape(const ModelPart& part) {
        const RateKind before = model_.site_rates.kind;
        apply_shape_part(source_, part, model_.site_rates);
        const bool was_free = before == RateKind::free_rate;
        if (model_.classes_tied_to_rates && before != RateKind::uniform &&
            was_free != (model_.site_rates.kind == RateKind::free_rate)) {
            source_.fail_at(part.text,
                            "LG4M goes with +G4 and LG4X with +R4: a mixture keeps its kind of rates");
        }
    }

    void check_ties(std::string_view at) {
        const std::size_t count = model_.classes.size();
        if (count < 2 || count != model_.site_rates.categories) {
            source_.fail_at(at,
                            "classes that are tied to rate categories need one each, but there are "
                            "{} for {}",
                            model_.site_rates.categories, count);
        }
        model_.estimate_class_weights = false;
    }

    const Source& source_;
    const ModelContext& context_;
    int nesting_;
    Model model_;
};

}  // namespace

Model parse_model_text(const Source& source, std::string_view text, const ModelContext& context) {
    return Parser(source, context, 0).parse(text);
}

}  // namespace esr::inline formats::inline model
