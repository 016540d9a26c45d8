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

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME "cudasafe-${PROJECT_VERSION}")
  include(CPack)
endif()
