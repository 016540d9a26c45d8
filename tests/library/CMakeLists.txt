set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin")
set(source "${CMAKE_CURRENT_SOURCE_DIR}/fatbin/kernels.cu")
add_custom_command(OUTPUT "${fatbin}" DEPENDS "${source}" VERBATIM COMMAND_EXPAND_LISTS
  COMMAND "${CMAKE_CUDA_COMPILER}" "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>"
    -fatbin -arch=sm_75 "${source}" -o "${fatbin}")
add_custom_target(kernels_fatbin DEPENDS "${fatbin}")
add_library(with_fatbin INTERFACE)
add_dependencies(with_fatbin kernels_fatbin)
target_compile_definitions(with_fatbin INTERFACE "KERNELS_FATBIN=\"${fatbin}\"")

# Counting a kernel's parameters takes a call that fails.
add_gpu_suite(library library_test.cu LINK with_fatbin CUDA::nvrtc SANITIZER_FLAGS --report-api-errors no)
