# The build that scripts/sanitize makes.
if(NOT ESR_SANITIZE)
    return()
endif()

add_compile_options(-fsanitize=${ESR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -Og -g1)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=${ESR_SANITIZE})

# Each object also holds GCC's intermediate code, whose types scripts/sanitize compares. Programs are linked
# from the plain code, which is far quicker.
add_compile_options(-flto -ffat-lto-objects)
add_link_options(-fno-lto)
