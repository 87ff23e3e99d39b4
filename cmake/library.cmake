include(GNUInstallDirs)

add_library(esr_options INTERFACE)
target_compile_features(esr_options INTERFACE cxx_std_20)
target_include_directories(esr_options INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/esr>)
# fmt 12 leaves fmt::format out of the quick-to-compile <fmt/core.h> unless asked.
target_compile_definitions(esr_options INTERFACE
                           $<$<VERSION_GREATER_EQUAL:${fmt_VERSION},12>:FMT_DEPRECATED_HEAVY_CORE>)
target_link_libraries(esr_options INTERFACE fmt::fmt Threads::Threads)
add_compile_options(-Wall -Wextra -Wshadow -Wno-sign-compare -Wno-missing-field-initializers
                    $<$<BOOL:${ESR_WERROR}>:-Werror>)
# The Python package links the same libraries. Without the second option, no function could be inlined.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)

# esr_library(NAME FOLDER [PUBLIC targets...] [PRIVATE targets...] [HEADERS targets...]): the sources of one
# folder as esr_NAME. HEADERS are libraries of headers alone, which users of the installed esr do not need.
function(esr_library name folder)
    cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE;HEADERS" ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    list(TRANSFORM ARG_HEADERS REPLACE ".+" "$<BUILD_INTERFACE:\\0>")
    add_library(esr_${name} STATIC ${sources})
    target_link_libraries(esr_${name} PUBLIC esr_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE} ${ARG_HEADERS})
endfunction()
