# The checks of cmake/cudasafe.clang-tidy, and the function cudasafe_lint.
set(build "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DNVCC=${CMAKE_CUDA_COMPILER}"
  "-DGENERATOR=${CMAKE_GENERATOR}")
add_test(NAME host.lint.missing COMMAND ${build} "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/missing"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/build.cmake")
set_tests_properties(host.lint.missing PROPERTIES LABELS host)

_cudasafe_find_clang_tidy(clang_tidy problem)
if(problem)
  cudasafe_skip_test(host.lint.findings host "clang-tidy 22")
  cudasafe_skip_test(host.lint.build host "clang-tidy 22")
  return()
endif()

add_test(NAME host.lint.build COMMAND ${build} "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/build"
  "-DCLANG_TIDY=${clang_tidy}" -P "${CMAKE_CURRENT_SOURCE_DIR}/build.cmake")

set(sources offsets.cu small_offsets.cu heap.cu raw_calls.cu tiles.cu)
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
cmake_path(GET libgcc PARENT_PATH gcc)
cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
set(flags "--cuda-path=${toolkit}" -isystem "${toolkit}/include/cccl" "--gcc-install-dir=${gcc}" -nocudalib)
if(TARGET cutlass::cute)
  list(APPEND sources cute.cu)
  list(APPEND flags -isystem "${CUDASAFE_CUTLASS_INCLUDE}")
endif()
list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
add_test(NAME host.lint.findings COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}"
  "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}" "-DSOURCES=${sources}" "-DCLANG_TIDY=${clang_tidy}"
  "-DCONFIG=${PROJECT_SOURCE_DIR}/cmake/cudasafe.clang-tidy" "-DFLAGS=${flags}"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/findings.cmake")
set_tests_properties(host.lint.build host.lint.findings PROPERTIES LABELS host)
