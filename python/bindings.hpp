#pragma once

// The extension module esr._core. python/esr/_core.pyi lists what it offers, and the rest of that package
// turns its plain values into what users see.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace esr::python {

namespace py = pybind11;

// Each is in the file of its name.
void bind_call(py::module_& module);
void bind_store(py::module_& module);
void bind_workflows(py::module_& module);

/// Other Python threads run meanwhile. Whatever may open a store needs this: see `share_hdf5`.
template <class Work>
auto without_gil(const Work& work) {
    const py::gil_scoped_release released;
    return work();
}

/// For a message, which may quote a path that is not UTF-8.
inline py::object message_text(const std::string& bytes) {
    return py::bytes(bytes).attr("decode")("utf-8", "backslashreplace");
}

/// A copy of values that are, or are fixed arrays of, `Number`.
template <class Number, class Value>
py::array_t<Number> array_of(const std::vector<Value>& values, std::vector<std::size_t> shape) {
    return py::array_t<Number>(std::move(shape), reinterpret_cast<const Number*>(values.data()));
}

}  // namespace esr::python
