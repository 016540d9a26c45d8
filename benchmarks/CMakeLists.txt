option(CUDASAFE_BENCHMARKS_SYNTAX_ONLY "Check the benchmarks' kernels, but generate no code for them" OFF)
if(CUDASAFE_BENCHMARKS_SYNTAX_ONLY)
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--fdevice-syntax-only>)
endif()

cudasafe_add_program(bench HOPPER harness.cpp)
set(groups runtime.cu large_program.cu span.cu permute.cu structures.cu tma_copy.cu tma_overhead.cu
  gemm_tile.cu gemm.cu gemm_fp8.cu conv.cu collectives.cu elementwise.cu checked.cu checked_kernels.cu
  race_check.cu race_check_kernels.cu rest.cu)
if(CUDASAFE_JOIN_SOURCES)
  cudasafe_join(bench ${groups})
else()
  target_sources(bench PRIVATE ${groups})
endif()
target_include_directories(bench PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(bench PRIVATE CUDASAFE_CHECKED=0)

# The linker would merge the two builds of a kernel template, so these get other namespaces.
add_library(bench_checked OBJECT checked_kernels.cu)
target_include_directories(bench_checked PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(bench_checked PRIVATE CUDASAFE_CHECKED=1 matmul=checked_matmul attention=checked_attention)
target_link_libraries(bench_checked PRIVATE cudasafe::cudasafe cudasafe_warnings)
set_target_properties(bench_checked PROPERTIES CUDA_ARCHITECTURES "${CUDASAFE_HOPPER_ARCHITECTURES}")

add_library(bench_sanitized MODULE race_check_kernels.cu)
target_include_directories(bench_sanitized PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(bench_sanitized PRIVATE CUDASAFE_SANITIZE=1)
target_link_libraries(bench_sanitized PRIVATE cudasafe::cudasafe cudasafe_warnings)
set_target_properties(bench_sanitized PROPERTIES CUDA_ARCHITECTURES "${CUDASAFE_HOPPER_ARCHITECTURES}")
add_dependencies(bench bench_sanitized)
target_compile_definitions(bench PRIVATE "RACE_CHECK_PLUGIN=\"$<TARGET_FILE:bench_sanitized>\"")

target_link_libraries(bench PRIVATE bench_checked CUDA::cublas CUDA::cublasLt CUDA::nvrtc)

add_library(bench_exports MODULE exports.cu)
target_include_directories(bench_exports PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(bench_exports PRIVATE CUDASAFE_CHECKED=0)
target_link_libraries(bench_exports PRIVATE cudasafe::cudasafe cudasafe_warnings CUDA::cublas)
set_target_properties(bench_exports PROPERTIES CUDA_ARCHITECTURES "${CUDASAFE_HOPPER_ARCHITECTURES}")

cudasafe_add_program(time_tilings HOPPER time_tilings.cu)
target_include_directories(time_tilings PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(time_tilings PRIVATE CUDASAFE_CHECKED=0)
set_target_properties(time_tilings PROPERTIES EXCLUDE_FROM_ALL ON)

find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS "${CUDAToolkit_LIBRARY_DIR}")
if(CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY)
  target_include_directories(bench SYSTEM PRIVATE "${CUDNN_INCLUDE_DIR}")
  target_link_libraries(bench PRIVATE "${CUDNN_LIBRARY}")
  target_compile_definitions(bench PRIVATE HAVE_CUDNN)
endif()

add_custom_target(run_benchmarks USES_TERMINAL VERBATIM WORKING_DIRECTORY "${PROJECT_BINARY_DIR}"
  COMMAND "${CMAKE_COMMAND}" -DTITLE=benchmarks "-DPROGRAM=$<TARGET_FILE:bench>"
    -P "${PROJECT_SOURCE_DIR}/cmake/run_program.cmake")
