add_gpu_suite(cccl cub_test.cu thrust_test.cu cccl_test.cu)

if(TARGET dlpack::dlpack)
  add_gpu_suite(dlpack dlpack_test.cu LINK dlpack::dlpack)
else()
  cudasafe_skip_test(gpu.dlpack gpu "DLPack 1.x")
endif()

if(Python3_FOUND)
  add_test(NAME gpu.pytorch COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/torch_test.py")
  set_tests_properties(gpu.pytorch PROPERTIES ${gpu_properties}
    ENVIRONMENT "TORCH_EXTENSIONS_DIR=${CMAKE_CURRENT_BINARY_DIR}/torch")
else()
  cudasafe_skip_test(gpu.pytorch gpu Python)
endif()
