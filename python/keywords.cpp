#include "python/keywords.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/core/error.hpp"
#include "io/formats/text.hpp"

namespace esr::python {
namespace {

[[noreturn]] void refuse(const char* name, const char* kind, const py::handle& value) {
    throw py::type_error(
        fmt::format("{} takes {}, and not {}", name, kind, quote(py::repr(value).cast<std::string>())));
}

bool is_text(const py::handle& value) {
    return py::isinstance<py::str>(value) || py::hasattr(value, "__fspath__");
}

std::string to_text(const char* name, const py::handle& value) {
    if (!is_text(value)) refuse(name, "text or a path", value);
    auto text = py::module_::import("os").attr("fsencode")(value).cast<std::string>();
    // The system would take the path to end there.
    if (text.find('\0') != std::string::npos)
        throw InputError(fmt::format("{}: {} holds a zero byte", name, quote(text)));
    return text;
}

}  // namespace

py::object Keywords::find(const char* name) {
    known_.emplace_back(name);
    return given_.attr("get")(name);
}

template <class Value>
void Keywords::take_as(const char* name, Value& target, const char* kind) {
    const py::object value = find(name);
    if (value.is_none()) return;
    // Without conversions, 2.5 cannot pass for 2, or "no" for True.
    py::detail::make_caster<Value> caster;
    if (!caster.load(value, std::is_floating_point_v<Value>)) refuse(name, kind, value);
    target = py::detail::cast_op<Value>(caster);
}

void Keywords::take(const char* name, bool& target) { take_as(name, target, "True or False"); }
void Keywords::take(const char* name, int& target) { take_as(name, target, "a whole number"); }
void Keywords::take(const char* name, std::uint64_t& target) {
    take_as(name, target, "a whole number from 0");
}
void Keywords::take(const char* name, double& target) { take_as(name, target, "a number"); }
void Keywords::take(const char* name, std::optional<int>& target) { take_as(name, target, "a whole number"); }

void Keywords::take(const char* name, std::string& target) {
    if (const py::object value = find(name); !value.is_none()) target = to_text(name, value);
}

void Keywords::take(const char* name, std::vector<std::string>& target) {
    const py::object value = find(name);
    if (value.is_none()) return;
    if (is_text(value)) return target.assign(1, to_text(name, value));
    if (!py::isinstance<py::iterable>(value)) refuse(name, "text, a path or a list of them", value);
    for (const py::handle item : value) target.push_back(to_text(name, item));
    // To a workflow an empty list means its default, such as all sequences.
    if (target.empty()) throw InputError(fmt::format("{} is an empty list: give None for the default", name));
}

void Keywords::take_reading(workflows::InputWords& input) {
    FamilyOptions& family = input.files.family;
    take("tree_number", family.tree_number);
    take("common_names", family.common_names);
    take("alphabet", input.alphabet);
    take("dots", input.dots);
    take("annotation_rows", input.annotation_rows);
    take("keep_excluded", family.reading.keep_excluded);
}

void Keywords::take(workflows::InputWords& input) {
    workflows::InputFiles& files = input.files;
    take("alignment", files.family.alignment_path);
    take("tree", files.family.tree_path);
    take("model", files.models);
    take(input.partitions);
    take("three_di", files.path_3di);
    take("linking", input.linking);
    take("fixed_model", files.model_options.hold_imported);
    take("mdef", files.model_options.definitions_path);
    take_reading(input);
}

void Keywords::take(workflows::PartitionPaths& partitions) {
    take("equal_parts", partitions.paths[0]);
    take("scaled_parts", partitions.paths[1]);
    take("free_parts", partitions.paths[2]);
}

void Keywords::take(workflows::Output& output) {
    take("output", output.path);
    take("redo", output.redo);
}

void Keywords::take(SearchSettings& search) {
    take("seed", search.seed);
    take("starts", search.starts);
}

void Keywords::take(workflows::NodeOptions& nodes) {
    take("outgroup", nodes.outgroup);
    take("midpoint", nodes.midpoint);
    take("mad", nodes.mad);
    take("keep_root", nodes.keep_root);
    take("mrca", nodes.clades);
}

void Keywords::finish() const {
    for (const auto& [key, value] : given_) {
        const auto name = key.cast<std::string>();
        if (std::ranges::count(known_, name) == 0)
            throw py::type_error(
                fmt::format("there is no option {}; did you mean {}?", quote(name), nearest(name, known_)));
    }
}

}  // namespace esr::python
