# Nothing here is on a hot path, and these templates compile far quicker at -O1.
add_compile_options($<$<CONFIG:Release>:-O1>)

set(Python_EXECUTABLE ${ESR_PYTHON})
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
# A pybind11 from pip lies where only Python knows.
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir OUTPUT_VARIABLE pybind11_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 2.10 REQUIRED CONFIG HINTS ${pybind11_folder})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(esr_module MODULE NO_EXTRAS ${sources})
target_link_libraries(esr_module PRIVATE esr_workflows)
target_link_options(esr_module PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(esr_module PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY esr
                      INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS esr_module DESTINATION esr COMPONENT module EXCLUDE_FROM_ALL)

# With PYTHONPATH at this folder of the build, the package runs without being installed.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} esr/*.py esr/*.pyi esr/py.typed)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/esr)
foreach(script ${scripts})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${CMAKE_CURRENT_BINARY_DIR}/${script} SYMBOLIC)
endforeach()
