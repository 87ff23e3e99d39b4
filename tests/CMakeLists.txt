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
