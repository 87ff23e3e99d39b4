include(GNUInstallDirs)

# The installed program finds a site's MPI or a conda environment's libraries without LD_LIBRARY_PATH.
set_target_properties(esr PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS esr)
install(DIRECTORY slurm examples DESTINATION ${CMAKE_INSTALL_DATADIR}/esr USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE PATTERN "*.h5*" EXCLUDE)
install(FILES README.md TYPE DOC OPTIONAL)
install(DIRECTORY docs TYPE DOC)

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
