# Builds projects outside the checkout, in each way that a user can depend on cudasafe.
if(NOT CUDASAFE_INSTALL)
  return()
endif()

set(temporary "$ENV{TMPDIR}")
if(NOT temporary)
  set(temporary /tmp)
endif()
string(SHA1 tree "${PROJECT_BINARY_DIR}")
set(scratch "${temporary}/cudasafe-consumer-${tree}")

find_package(Git QUIET)
_cudasafe_find_clang_tidy(clang_tidy problem)
foreach(way package starter git subdirectory nvcc)
  if(way STREQUAL git AND NOT GIT_FOUND)
    cudasafe_skip_test(host.consumer.git host git)
    continue()
  endif()
  add_test(NAME host.consumer.${way} COMMAND "${CMAKE_COMMAND}" -DWAY=${way} "-DROOT=${PROJECT_SOURCE_DIR}"
    "-DSCRATCH=${scratch}/${way}" "-DNVCC=${CMAKE_CUDA_COMPILER}" "-DGIT=${GIT_EXECUTABLE}"
    "-DGENERATOR=${CMAKE_GENERATOR}" "-DCLANG_TIDY=${clang_tidy}" "-DSANITIZE=$<BOOL:${CUDASAFE_SANITIZE}>"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/build.cmake")
  set_tests_properties(host.consumer.${way} PROPERTIES LABELS host FIXTURES_SETUP consumer_${way}
    FIXTURES_REQUIRED consumer_scratch)

  set(program application)
  if(way MATCHES "starter|nvcc")
    set(program starter)
  endif()
  add_test(NAME gpu.consumer.${way} COMMAND "${scratch}/${way}/build/${program}")
  set_tests_properties(gpu.consumer.${way} PROPERTIES ${gpu_properties}
    FIXTURES_REQUIRED "consumer_${way};consumer_scratch")
endforeach()

add_test(NAME host.consumer.clean_up COMMAND "${CMAKE_COMMAND}" -E rm -rf "${scratch}")
set_tests_properties(host.consumer.clean_up PROPERTIES LABELS host FIXTURES_CLEANUP consumer_scratch)
