add_gpu_suite(cccl cub_test.cu thrust_test.cu cccl_test.cu)

add_gpu_suite(cublas cublas_test.cu LINK CUDA::cublas)

if(TARGET nccl::nccl)
  # NCCL starts by asking for kernels that it has no code for.
  add_gpu_suite(nccl nccl_test.cu nccl_mistakes.cu LINK nccl::nccl ISOLATED "two processes"
    SANITIZER_FLAGS --report-api-errors no)
  foreach(case nccl_type nccl_host nccl_views)
    add_test(NAME compile-fail.${case} COMMAND ${CUDASAFE_REFUSAL_COMMAND}
      -DSOURCE=tests/interop/nccl_mistakes.cu -DCASE=${case} "-DFLAGS=-I '${CUDASAFE_NCCL_INCLUDE}'"
      -P "${PROJECT_SOURCE_DIR}/cmake/refusal.cmake")
    set_tests_properties(compile-fail.${case} PROPERTIES LABELS compile-fail FIXTURES_SETUP refusals)
  endforeach()
else()
  cudasafe_skip_test(gpu.nccl gpu NCCL)
endif()

if(TARGET dlpack::dlpack)
  add_gpu_suite(dlpack dlpack_test.cu LINK dlpack::dlpack)
else()
  cudasafe_skip_test(gpu.dlpack gpu "DLPack 1.x")
endif()

if(TARGET cutlass::cute)
  add_gpu_suite(cute cute_test.cu cute_on_host.cu LINK cutlass::cute)
  # The cases in tests/compile_fail cannot depend on CUTLASS.
  add_test(NAME compile-fail.cute_on_host COMMAND ${CUDASAFE_REFUSAL_COMMAND}
    -DSOURCE=tests/interop/cute_on_host.cu -DCASE=cute_on_host "-DFLAGS=-isystem '${CUDASAFE_CUTLASS_INCLUDE}'"
    -P "${PROJECT_SOURCE_DIR}/cmake/refusal.cmake")
  set_tests_properties(compile-fail.cute_on_host PROPERTIES LABELS compile-fail)
else()
  cudasafe_skip_test(gpu.cute gpu CUTLASS)
  cudasafe_skip_test(compile-fail.cute_on_host compile-fail CUTLASS)
endif()

if(Python3_FOUND AND CUDASAFE_INSTALL)
  add_test(NAME gpu.pytorch COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/torch_test.py")
  set_tests_properties(gpu.pytorch PROPERTIES ${gpu_properties} FIXTURES_REQUIRED "python_package;consumer_scratch"
    ENVIRONMENT "TORCH_EXTENSIONS_DIR=${CMAKE_CURRENT_BINARY_DIR}/torch;PYTHONPATH=${site}")
  if(CUDASAFE_SANITIZE)
    set_property(TEST gpu.pytorch APPEND PROPERTY ENVIRONMENT NVCC_APPEND_FLAGS=-DCUDASAFE_SANITIZE=1)
  endif()
else()
  cudasafe_skip_test(gpu.pytorch gpu Python)
endif()
