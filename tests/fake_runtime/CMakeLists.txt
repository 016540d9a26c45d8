# The host logic, linked against a stand-in for the CUDA runtime.

# ThreadSanitizer before GCC 14 cannot start under the widest address randomisation.
find_program(CUDASAFE_SETARCH setarch)
execute_process(COMMAND "${CUDASAFE_SETARCH}" -R true RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)

function(add_fake_runtime_test name sanitizers)
  set(target fake_runtime_${name})
  cudasafe_add_program(${target} fake_contexts.cpp fake_streams.cpp fake_kernels.cpp fake_memory.cpp
    fake_captures.cpp fake_graphs.cpp fake_handles.cpp fake_mapping.cpp ${ARGN})
  target_link_libraries(${target} PRIVATE test_main)
  set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY None UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${target} PRIVATE -fsanitize=${sanitizers} -fno-sanitize-recover=all -g1)
  target_link_options(${target} PRIVATE -fsanitize=${sanitizers} -pthread)
  add_test(NAME host.${target} COMMAND "$<$<STREQUAL:${refused},0>:${CUDASAFE_SETARCH};-R>" $<TARGET_FILE:${target}>
    "$<$<STREQUAL:${name},thread>:--test-suite-exclude=one_thread>"
    COMMAND_EXPAND_LISTS)
  set_tests_properties(host.${target} PROPERTIES LABELS host)
endfunction()

set(tests failure_test.cpp lifetime_test.cpp graph_test.cpp graph_edit_test.cpp thread_test.cpp
  growth_test.cpp user_code_test.cpp two_devices_test.cpp ordering_test.cpp owners_test.cpp)
# Some of these tests race on purpose, or count CUDA calls.
if(NOT CUDASAFE_SANITIZE)
  add_fake_runtime_test(address address,undefined ${tests})
  add_fake_runtime_test(thread thread ${tests})
endif()

# CUDASAFE_SANITIZE applies to a whole process, so its tests need a program of their own.
add_fake_runtime_test(races address,undefined overlap_test.cpp race_model_test.cpp
  race_report_test.cpp race_free_test.cpp host_race_test.cpp)
target_compile_definitions(fake_runtime_races PRIVATE CUDASAFE_SANITIZE=1)
