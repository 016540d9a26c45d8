# The host logic, linked against a stand-in for the CUDA runtime.
foreach(variant "address,undefined" thread)
  string(REGEX MATCH "^[a-z]+" name "${variant}")
  set(target fake_runtime_${name})
  cudasafe_add_program(${target} fake_contexts.cpp fake_streams.cpp fake_memory.cpp fake_graphs.cpp
    failure_test.cpp lifetime_test.cpp graph_test.cpp graph_edit_test.cpp thread_test.cpp
    growth_test.cpp user_code_test.cpp two_devices_test.cpp)
  target_link_libraries(${target} PRIVATE test_main)
  set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY None UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${target} PRIVATE -fsanitize=${variant} -fno-sanitize-recover=all -g1)
  target_link_options(${target} PRIVATE -fsanitize=${variant} -pthread)
  # ThreadSanitizer before GCC 14 cannot start under the widest address randomisation.
  find_program(CUDASAFE_SETARCH setarch)
  execute_process(COMMAND "${CUDASAFE_SETARCH}" -R true RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
  add_test(NAME host.${target} COMMAND "$<$<STREQUAL:${refused},0>:${CUDASAFE_SETARCH};-R>" $<TARGET_FILE:${target}>
    "$<$<STREQUAL:${name},thread>:--test-suite-exclude=one_thread>"
    COMMAND_EXPAND_LISTS)
  set_tests_properties(host.${target} PROPERTIES LABELS host)
endforeach()
