# .ci/packages and .ci/recipes test the packages themselves, since those need a network.
cudasafe_add_program(debugged debugged.cu)
target_compile_options(debugged PRIVATE -O0 -g -G)

find_program(CUDASAFE_GDB gdb)
if(Python3_FOUND AND CUDASAFE_GDB)
  add_test(NAME host.gdb_printers COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/printers_test.py"
    "${CUDASAFE_GDB}" $<TARGET_FILE:debugged>)
  set_tests_properties(host.gdb_printers PROPERTIES LABELS host)
else()
  cudasafe_skip_test(host.gdb_printers host gdb)
endif()

find_program(CUDASAFE_CUDA_GDB cuda-gdb HINTS "${CUDAToolkit_BIN_DIR}")
if(Python3_FOUND AND CUDASAFE_CUDA_GDB)
  add_test(NAME gpu.gdb_printers COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/printers_test.py"
    "${CUDASAFE_CUDA_GDB}" $<TARGET_FILE:debugged>)
  set_tests_properties(gpu.gdb_printers PROPERTIES ${gpu_properties})
else()
  cudasafe_skip_test(gpu.gdb_printers gpu cuda-gdb)
endif()
