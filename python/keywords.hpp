#pragma once

#include "engine/search/search.hpp"
#include "python/bindings.hpp"
#include "workflows/node_options.hpp"
#include "workflows/option_words.hpp"

namespace esr::python {

/// A call's keyword arguments, under the long names of the command's options. One that is absent or `None`
/// leaves the workflow's default.
class Keywords {
public:
    explicit Keywords(py::dict given) : given_(std::move(given)) {}

    /// Throws `py::type_error`.
    void take(const char* name, bool& target);
    void take(const char* name, int& target);
    void take(const char* name, std::uint64_t& target);
    void take(const char* name, double& target);
    void take(const char* name, std::optional<int>& target);
    /// Text, or a path.
    void take(const char* name, std::string& target);
    /// One such, or several.
    void take(const char* name, std::vector<std::string>& target);

    /// How each family's files are read.
    void take_reading(workflows::InputWords& input);
    /// That, the family and its models.
    void take(workflows::InputWords& input);
    void take(workflows::PartitionPaths& partitions);
    void take(workflows::Output& output);
    void take(SearchSettings& search);
    /// The root and the named clades.
    void take(workflows::NodeOptions& nodes);

    /// Throws `py::type_error` for a keyword that nothing has taken.
    void finish() const;

private:
    /// `None` if it was not given.
    py::object find(const char* name);
    template <class Value>
    void take_as(const char* name, Value& target, const char* kind);

    py::dict given_;
    std::vector<std::string> known_;
};

}  // namespace esr::python
