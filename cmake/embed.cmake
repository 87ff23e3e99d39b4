# esr_embed(TARGET NAME FOLDER files...): defines esr::NAME, a string_view of the text files one after another.
# Scripts are modules, and become one: so each must follow those whose values it uses as it starts.
function(esr_embed target name folder)
    set(text "")
    foreach(file ${ARGN})
        file(READ ${folder}/${file} part)
        if(file MATCHES "\\.js$")
            string(REGEX REPLACE "\nimport [^;]*;" "" part "\n${part}")
            string(REPLACE "\nexport " "\n" part "${part}")
        endif()
        string(APPEND text "${part}")
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${file})
    endforeach()
    set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.cpp)
    file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [=[
#include <string_view>
namespace esr::inline report {
extern const std::string_view @name@ = R"embedded(@text@)embedded";
}
]=])
    target_sources(${target} PRIVATE ${source})
endfunction()
