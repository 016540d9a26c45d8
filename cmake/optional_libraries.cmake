# Outside libraries that only some examples and tests use. Each becomes a target if it is found.

find_path(CUDASAFE_NCCL_INCLUDE nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUDASAFE_NCCL nccl HINTS "${CUDAToolkit_LIBRARY_DIR}")
if(CUDASAFE_NCCL_INCLUDE AND CUDASAFE_NCCL AND NOT TARGET nccl::nccl)
  add_library(nccl::nccl INTERFACE IMPORTED)
  target_include_directories(nccl::nccl INTERFACE "${CUDASAFE_NCCL_INCLUDE}")
  target_link_libraries(nccl::nccl INTERFACE "${CUDASAFE_NCCL}")
endif()

find_package(fmt QUIET)

# DLPack's own package files misstate its version, so read the header.
find_path(CUDASAFE_DLPACK_INCLUDE dlpack/dlpack.h)
if(CUDASAFE_DLPACK_INCLUDE AND NOT TARGET dlpack::dlpack)
  file(STRINGS "${CUDASAFE_DLPACK_INCLUDE}/dlpack/dlpack.h" version REGEX "define DLPACK_MAJOR_VERSION 1$")
  if(version)
    add_library(dlpack::dlpack INTERFACE IMPORTED)
    target_include_directories(dlpack::dlpack INTERFACE "${CUDASAFE_DLPACK_INCLUDE}")
  endif()
endif()

find_path(CUDASAFE_CUTLASS_INCLUDE cute/tensor.hpp)
if(CUDASAFE_CUTLASS_INCLUDE AND NOT TARGET cutlass::cute)
  add_library(cutlass::cute INTERFACE IMPORTED)
  target_include_directories(cutlass::cute INTERFACE "${CUDASAFE_CUTLASS_INCLUDE}")
endif()

# A test that reports itself as skipped, so that a missing library is seen.
function(cudasafe_skip_test name label missing)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "not run: ${missing} was not found")
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_REGULAR_EXPRESSION "not run")
endfunction()
