add_library(esr_options INTERFACE)
target_include_directories(esr_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(esr_options INTERFACE -Wall -Wextra -Wshadow -Wno-sign-compare
                       -Wno-missing-field-initializers $<$<BOOL:${ESR_WERROR}>:-Werror>)
# fmt 12 leaves fmt::format out of the quick-to-compile <fmt/core.h> unless asked.
target_compile_definitions(esr_options INTERFACE
                           $<$<VERSION_GREATER_EQUAL:${fmt_VERSION},12>:FMT_DEPRECATED_HEAVY_CORE>)
target_link_libraries(esr_options INTERFACE fmt::fmt Threads::Threads)

# esr_library(NAME FOLDER [PUBLIC targets...] [PRIVATE targets...]): the sources of one folder as esr_NAME.
function(esr_library name folder)
    cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    add_library(esr_${name} STATIC ${sources})
    target_link_libraries(esr_${name} PUBLIC esr_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
