# Nothing here is on a hot path, and these templates compile far quicker at -O1.
add_compile_options($<$<CONFIG:Release>:-O1>)

find_package(CLI11 REQUIRED)
esr_library(cli . PUBLIC esr_workflows esr_mpi HEADERS CLI11::CLI11)

add_executable(esr main.cpp)
target_link_libraries(esr PRIVATE esr_cli)
set_target_properties(esr PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
