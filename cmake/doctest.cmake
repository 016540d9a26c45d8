# Provides doctest::doctest: an installed one, or else one fetched into the build tree.
find_package(doctest 2.4.9 QUIET)
if(doctest_FOUND)
  return()
endif()

set(doctest_dir "${PROJECT_BINARY_DIR}/doctest")
set(doctest_include "${doctest_dir}/usr/include")

# Debian's package can be unpacked without root.
find_program(CUDASAFE_APT_GET apt-get)
find_program(CUDASAFE_DPKG_DEB dpkg-deb)
if(CUDASAFE_APT_GET AND CUDASAFE_DPKG_DEB AND NOT EXISTS "${doctest_include}/doctest/doctest.h")
  message(STATUS "Downloading the doctest-dev package")
  file(MAKE_DIRECTORY "${doctest_dir}/lists/partial")
  set(quietly WORKING_DIRECTORY "${doctest_dir}" OUTPUT_QUIET ERROR_QUIET TIMEOUT 180)
  execute_process(COMMAND "${CUDASAFE_APT_GET}" download doctest-dev RESULT_VARIABLE status ${quietly})
  if(NOT status EQUAL 0)
    # A fresh machine has no package lists, so keep a private copy.
    set(apt "${CUDASAFE_APT_GET}" "-oDir::State::Lists=${doctest_dir}/lists" "-oDir::Cache=${doctest_dir}")
    execute_process(COMMAND ${apt} update ${quietly})
    execute_process(COMMAND ${apt} download doctest-dev ${quietly})
  endif()
  file(GLOB packages "${doctest_dir}/doctest-dev*.deb")
  foreach(package IN LISTS packages)
    execute_process(COMMAND "${CUDASAFE_DPKG_DEB}" -x "${package}" "${doctest_dir}")
  endforeach()
endif()

if(NOT EXISTS "${doctest_include}/doctest/doctest.h")
  include(FetchContent)
  # Version 2.4.12. Only its header is needed, so its own CMake files are left out.
  FetchContent_Declare(doctest GIT_REPOSITORY https://github.com/doctest/doctest.git
    GIT_TAG 1da23a3e8119ec5cce4f9388e91b065e20bf06f5 SOURCE_SUBDIR no-cmake-here)
  FetchContent_MakeAvailable(doctest)
  set(doctest_include "${doctest_SOURCE_DIR}")
endif()

add_library(doctest::doctest INTERFACE IMPORTED)
target_include_directories(doctest::doctest INTERFACE "${doctest_include}")
