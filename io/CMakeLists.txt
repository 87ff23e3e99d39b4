# Little here is on a hot path, and these templates compile far quicker at -O1.
add_compile_options($<$<CONFIG:Release>:-O1>)

find_package(ZLIB REQUIRED)
esr_library(formats formats PUBLIC esr_reconstruct PRIVATE ZLIB::ZLIB HEADERS Boost::headers)

find_package(nlohmann_json REQUIRED)
esr_library(tables tables PUBLIC esr_studies esr_formats HEADERS nlohmann_json::nlohmann_json)

# H5Pset_file_locking came with 1.10.7 and with 1.12.1.
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C HL)
if(HDF5_VERSION VERSION_EQUAL 1.12.0)
    message(FATAL_ERROR "esr needs HDF5 1.10.7 or later, but not 1.12.0, which is the one in ${HDF5_INCLUDE_DIRS}")
endif()
esr_library(store store PUBLIC esr_tables PRIVATE hdf5::hdf5_hl hdf5::hdf5 ZLIB::ZLIB)
# These set the reducer's rate.
set_source_files_properties(store/cells.cpp store/dataset.cpp store/writer.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
target_compile_definitions(esr_store PUBLIC ESR_VERSION="${PROJECT_VERSION}")

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
esr_library(report report PUBLIC esr_store HEADERS nlohmann_json::nlohmann_json)
esr_embed(esr_report kPageHtml report/page report.html)
esr_embed(esr_report kPageStyle report/page report.css)
set(common data.js text.js state.js elements.js saving.js table.js plot.js)
set(run nodes.js selection.js search.js tree_layout.js tree.js sites.js logo.js sequences.js panel.js
        site_tables.js overview.js figures.js models.js page.js)
set(study findings.js long_branch.js matrix.js mcmc.js answers.js figures.js page.js)
foreach(folder common run study)
    list(TRANSFORM ${folder} PREPEND ${folder}/)
endforeach()
esr_embed(esr_report kPageScript report/page ${common} ${run})
esr_embed(esr_report kStudyHtml report/page study.html)
esr_embed(esr_report kStudyScript report/page ${common} ${study})
