include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/cudasafe")
configure_package_config_file(cmake/cudasafe-config.cmake.in cudasafe-config.cmake
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
# Every release accepts the programs of all earlier ones.
write_basic_package_version_file(cudasafe-config-version.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

install(DIRECTORY include/cudasafe TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(FILES cmake/cudasafe-usage.cmake cmake/cudasafe-test.cmake cmake/cudasafe-lint.cmake cmake/cudasafe-lint.sh
  cmake/cudasafe.clang-tidy "${PROJECT_BINARY_DIR}/cudasafe-config.cmake"
  "${PROJECT_BINARY_DIR}/cudasafe-config-version.cmake" DESTINATION "${package_dir}")

install(FILES packaging/gdb/cudasafe_printers.py DESTINATION "${CMAKE_INSTALL_DATADIR}/cudasafe")

# The paths are relative to the file itself, so that the package can be moved.
set(pkgconfig_dir "${CMAKE_INSTALL_DATADIR}/pkgconfig")
file(RELATIVE_PATH include_from_pkgconfig "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(packaging/cudasafe.pc.in cudasafe.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/cudasafe.pc" DESTINATION "${pkgconfig_dir}")

# With the files above, these make the Python package's folder.
install(DIRECTORY packaging/python/cudasafe/ examples DESTINATION . COMPONENT python EXCLUDE_FROM_ALL
  PATTERN __pycache__ EXCLUDE)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME "cudasafe-${PROJECT_VERSION}")
  include(CPack)
endif()
