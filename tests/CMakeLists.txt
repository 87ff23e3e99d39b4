find_package(GTest REQUIRED)
add_compile_options($<$<CONFIG:Release>:-O1>)

# esr_test(FOLDER targets...): the GoogleTest files of one folder as the program test_FOLDER.
function(esr_test folder)
    string(REPLACE "/" "_" name ${folder})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    add_executable(test_${name} ${sources})
    target_link_libraries(test_${name} PRIVATE ${ARGN} GTest::gtest_main)
    target_compile_definitions(test_${name} PRIVATE ESR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    add_test(NAME ${name} COMMAND test_${name})
endfunction()

esr_test(mpi esr_mpi)
find_program(MPIRUN mpirun REQUIRED)
foreach(ranks 2 3 5)
    add_test(NAME mpi_${ranks}_ranks COMMAND ${MPIRUN} --oversubscribe -n ${ranks} $<TARGET_FILE:test_mpi>
             --gtest_filter=Executor.*)
    set_tests_properties(mpi_${ranks}_ranks PROPERTIES TIMEOUT 300
                         ENVIRONMENT "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
endforeach()
add_executable(probe mpi/programs/probe.cpp)
target_link_libraries(probe PRIVATE esr_mpi)
add_executable(bench_dispatch benchmarks/dispatch.cpp)
target_link_libraries(bench_dispatch PRIVATE esr_mpi)

# One CTest entry for each file of end-to-end tests, so that they run side by side.
set(ESR_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with pytest, h5py, pandas and scipy")
file(GLOB end_to_end CONFIGURE_DEPENDS e2e/test_*.py)
foreach(file ${end_to_end})
    get_filename_component(name ${file} NAME_WE)
    string(REPLACE "test_" "e2e_" name ${name})
    add_test(NAME ${name} COMMAND ${ESR_PYTHON} -m pytest -q -rsfE -p no:cacheprovider ${file})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT ESR=${PROJECT_BINARY_DIR}/esr)
endforeach()
add_subdirectory(fuzz)
find_package(ZLIB REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)
esr_test(formats esr_formats ZLIB::ZLIB ${RAPIDCHECK})
