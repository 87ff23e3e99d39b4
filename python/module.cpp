#include <system_error>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/tasks/stop.hpp"
#include "io/store/foreign_lock.hpp"
#include "models/alphabet.hpp"
#include "python/bindings.hpp"

namespace esr::python {
namespace {

/// These live as long as the process.
py::handle input_error, stopped, h5py_lock;

void translate(std::exception_ptr failure) {
    try {
        std::rethrow_exception(std::move(failure));
    } catch (const InputError& error) {
        PyErr_SetObject(input_error.ptr(), message_text(error.what()).ptr());
    } catch (const Stopped&) {
        PyErr_SetString(stopped.ptr(), "stopped at the time limit; repeat the same call to go on");
    } catch (const std::system_error& error) {
        PyErr_SetObject(PyExc_OSError,
                        py::make_tuple(error.code().value(), message_text(error.what())).ptr());
    }
}

/// h5py may use the same copy of HDF5, and gives it converters that take the GIL. A thread of esr would call
/// those while it holds HDF5's lock, for which h5py waits while it holds the GIL. h5py's own lock prevents
/// that, since waiting for it frees the GIL.
void share_hdf5_with_h5py() {
    if (py::module_::import("importlib.util").attr("find_spec")("h5py").is_none()) return;
    h5py_lock = py::object(py::module_::import("h5py._objects").attr("phil")).release();
    share_hdf5({[] {
                    const py::gil_scoped_acquire held;
                    h5py_lock.attr("acquire")();
                },
                [] {
                    const py::gil_scoped_acquire held;
                    h5py_lock.attr("release")();
                }});
}

void define(py::module_& module) {
    const py::module_ errors = py::module_::import("esr.errors");
    input_error = py::object(errors.attr("InputError")).release();
    stopped = py::object(errors.attr("Stopped")).release();
    py::register_local_exception_translator(translate);
    share_hdf5_with_h5py();
    module.attr("VERSION") = ESR_VERSION;
    module.attr("STATES") = std::string(kLetters);
    bind_call(module);
    bind_store(module);
    bind_workflows(module);
}

}  // namespace
}  // namespace esr::python

PYBIND11_MODULE(_core, module) { esr::python::define(module); }
