# The installed program finds a site's MPI or a conda environment's libraries without LD_LIBRARY_PATH.
set_target_properties(esr PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS esr)
install(DIRECTORY slurm examples DESTINATION ${CMAKE_INSTALL_DATADIR}/esr USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE PATTERN "*.h5*" EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE CITATION.cff TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The library: everything but MPI and the command line.
set(folders options models core tasks numeric likelihood parsimony simulate fit reconstruct search mcmc cv analysis
            studies formats tables store report workflows)
list(TRANSFORM folders PREPEND esr_)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/esr)
install(TARGETS ${folders} EXPORT esr-targets)
install(EXPORT esr-targets NAMESPACE esr:: DESTINATION ${package})
install(DIRECTORY models engine io workflows DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/esr
        FILES_MATCHING PATTERN "*.hpp" PATTERN page EXCLUDE)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(esr-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/esr-config.cmake ${PROJECT_BINARY_DIR}/esr-config-version.cmake DESTINATION ${package})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The esr developers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Cross-validates ancestral protein reconstruction by hiding and predicting modern residues.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
include(CPack)
