#include "io/store/root_layout.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "models/vectors.hpp"

namespace esr::inline store {
namespace {

const std::string kGroup = "/input/root";
/// In the order of `Rooting`.
constexpr std::array<std::string_view, 5> kMethods{"given", "outgroup", "midpoint", "mad", "top"};

void append_marks(std::vector<std::uint8_t>& marks, const std::vector<int>& rows, int sequences) {
    marks.resize(marks.size() + sequences);
    for (const int row : rows) std::span(marks).last(sequences)[row] = 1;
}

std::vector<int> marked_rows(std::span<const std::uint8_t> marks) {
    return indices_where(static_cast<int>(marks.size()), [&](int row) { return marks[row] != 0; });
}

}  // namespace

RootChoice read_root_choice(const StoreReader& store) {
    if (!store.has(kGroup + "/method")) return {};
    const auto method = std::ranges::find(kMethods, store.text(kGroup + "/method")) - kMethods.begin();
    if (!store.has_record(kGroup) || method == std::ssize(kMethods))
        store.fail_damaged(kGroup + " is damaged: delete that group, and give the root and the names again");
    const auto outgroup = store.read<std::uint8_t>(kGroup + "/outgroup");
    RootChoice choice{static_cast<Rooting>(method), marked_rows(outgroup), store.flag(kGroup + "/brackets")};
    if (!store.has(kGroup + "/clade_names")) return choice;
    const auto marks = store.read<std::uint8_t>(kGroup + "/clades");
    for (const std::string& name : store.texts(kGroup + "/clade_names")) {
        const std::size_t first = choice.clades.size() * outgroup.size();
        choice.clades.push_back({name, marked_rows(std::span(marks).subspan(first, outgroup.size()))});
    }
    return choice;
}

void replace_root_choice(Restructuring& change, const RootChoice& choice, int sequences) {
    std::vector<std::uint8_t> outgroup, clades;
    append_marks(outgroup, choice.outgroup, sequences);
    std::vector<std::string> names;
    for (const NamedClade& clade : choice.clades) {
        names.push_back(clade.name);
        append_marks(clades, clade.rows, sequences);
    }
    Datasets datasets{text_dataset(kGroup + "/method", {},
                                   {std::string(kMethods.at(static_cast<std::size_t>(choice.rooting)))},
                                   "How the root is placed: given, outgroup, midpoint, mad or top"),
                      array_dataset(kGroup + "/outgroup", {sequence_axis(sequences)}, outgroup,
                                    "1 for the outgroup's sequences"),
                      flag_dataset(kGroup + "/brackets", choice.brackets,
                                   "1 if the outgroup is the smallest group that holds those")};
    if (!names.empty()) {
        const Axis rows{"clade", names.size(), kGroup + "/clade_names"};
        append(datasets,
               {text_dataset(rows.scale, {rows}, names, "The names that the user gave to ancestors"),
                array_dataset(kGroup + "/clades", {rows, sequence_axis(sequences)}, clades,
                              "1 for the sequences whose common ancestor has the name")});
    }
    change.remove.push_back(kGroup);
    add_record(change.add, kGroup, std::move(datasets));
}

}  // namespace esr::inline store
