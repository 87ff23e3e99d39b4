# run.sh builds these with libFuzzer. Other builds only know how to compile them, for the linters.
foreach(target alignment tree model)
    add_executable(fuzz_${target} EXCLUDE_FROM_ALL ${target}.cpp entry.cpp)
    target_link_libraries(fuzz_${target} PRIVATE esr_formats)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()
