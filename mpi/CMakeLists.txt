# Nothing here is on a hot path, and these templates compile far quicker at -O1.
add_compile_options($<$<CONFIG:Release>:-O1>)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(Boost REQUIRED CONFIG COMPONENTS mpi)
esr_library(mpi . PUBLIC esr_core PRIVATE Boost::mpi MPI::MPI_CXX)

add_executable(esr main.cpp)
target_link_libraries(esr PRIVATE esr_mpi esr_cli)
set_target_properties(esr PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
