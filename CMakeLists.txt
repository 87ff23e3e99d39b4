cmake_minimum_required(VERSION 3.22)
# HDF5's find module needs C.
project(esr VERSION 0.1.0 DESCRIPTION "Extant sequence reconstruction" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(ESR_TESTS "Build the tests and benchmarks" ON)
option(ESR_WERROR "Treat compiler warnings as errors" OFF)

find_package(Threads REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(hwy REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(cereal REQUIRED)
find_package(Boost REQUIRED CONFIG)

include(cmake/library.cmake)
add_subdirectory(models)
add_subdirectory(engine)
add_subdirectory(io)
add_subdirectory(mpi)
include(cmake/install.cmake)

if(ESR_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
