# Nothing here is on a hot path, and these templates compile far quicker at -O1.
add_compile_options($<$<CONFIG:Release>:-O1>)

find_package(ZLIB REQUIRED)
esr_library(formats formats PUBLIC esr_core PRIVATE ZLIB::ZLIB Boost::headers)
