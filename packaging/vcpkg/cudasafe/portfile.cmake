# An overlay port, which installs the checkout that it lies in.
set(VCPKG_BUILD_TYPE release)
# vcpkg cannot see when the checkout changes, so use --binarysource=clear after an update.
cmake_path(SET checkout NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../..")

vcpkg_execute_required_process(COMMAND "${CMAKE_COMMAND}" -S "${checkout}" -B package
  WORKING_DIRECTORY "${CURRENT_BUILDTREES_DIR}" LOGNAME configure)
vcpkg_execute_required_process(COMMAND "${CMAKE_COMMAND}" --install package --prefix "${CURRENT_PACKAGES_DIR}"
  WORKING_DIRECTORY "${CURRENT_BUILDTREES_DIR}" LOGNAME install)
# Without this, vcpkg advises find_path, which leaves out the target's flags and libraries.
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
vcpkg_install_copyright(FILE_LIST "${checkout}/LICENSE")
