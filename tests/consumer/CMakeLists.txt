# Installs the package, moves it, and builds project/ against it as a user would.
if(NOT CUDASAFE_INSTALL)
  return()
endif()
add_test(NAME host.consumer COMMAND "${CMAKE_COMMAND}" "-DBUILD=${PROJECT_BINARY_DIR}"
  "-DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/project" "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch"
  "-DNVCC=${CMAKE_CUDA_COMPILER}" "-DGENERATOR=${CMAKE_GENERATOR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/build.cmake")
set_tests_properties(host.consumer PROPERTIES LABELS host FIXTURES_SETUP consumer)

add_test(NAME gpu.consumer COMMAND "${CMAKE_CURRENT_BINARY_DIR}/scratch/build/application")
set_tests_properties(gpu.consumer PROPERTIES ${gpu_properties} FIXTURES_REQUIRED consumer)
