include("${PROJECT_SOURCE_DIR}/cmake/doctest.cmake")

add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE . "${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(test_support INTERFACE doctest::doctest)
target_compile_definitions(test_support INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC test_support PRIVATE cudasafe_warnings)
add_library(gpu_gate OBJECT support/gpu_gate.cpp)
target_link_libraries(gpu_gate PRIVATE cudasafe::cudasafe cudasafe_warnings test_support)
add_library(hopper_gate OBJECT support/gpu_gate.cpp)
target_link_libraries(hopper_gate PRIVATE cudasafe::cudasafe cudasafe_warnings test_support)
target_compile_definitions(hopper_gate PRIVATE NEEDS_HOPPER)

include(gpu_suites.cmake)

add_gpu_suite(runtime runtime/stream_test.cu runtime/per_thread_test.cpp process/context_test.cu)
set_source_files_properties(runtime/per_thread_test.cpp PROPERTIES
  COMPILE_DEFINITIONS CUDA_API_PER_THREAD_DEFAULT_STREAM)
add_gpu_suite(memory memory/buffer_test.cu memory/structure_test.cu)
add_gpu_suite(lifetime memory/random_sequence_test.cu memory/neighbour_test.cu memory/lifetime_test.cu
  LINK with_plugins ISOLATED "kernel fault")
add_gpu_suite(plain_cpp ALONE memory/plain_cpp_test.cpp)
add_gpu_suite(launch launch/launch_test.cu launch/shape_test.cu launch/values_test.cu)
add_gpu_suite(span32 memory/span32_test.cu)
add_gpu_suite(graph graph/capture_test.cu graph/build_test.cu graph/temporaries_test.cu graph/replay_test.cu)
add_gpu_suite(layout layout/copy_test.cu layout/kernel_test.cu SANITIZE racecheck)
add_gpu_suite(heap heap/heap_test.cu SANITIZE racecheck ISOLATED "huge heap")
add_gpu_suite(no_raw_malloc ALONE heap/no_raw_malloc_test.cu)
add_twin_suites(collectives kernel/collectives_test.cu)
add_twin_suites(kernel kernel/shared_test.cu kernel/signature_test.cu kernel/atomic_test.cu)
add_gpu_suite(transform kernel/transform_test.cu)
add_gpu_suite(ordering ordering/auto_order_test.cu)
add_gpu_suite(texture texture/texture_test.cu)
add_gpu_suite(allocator allocator/allocator_test.cu)
add_gpu_suite(ipc ipc/ipc_test.cu)
add_gpu_suite(tuning tuning/tuning_test.cu)
add_subdirectory(library)
add_subdirectory(process)
add_subdirectory(sanitizer)
add_subdirectory(races)

add_twin_suites(tma HOPPER tma/tiled_test.cu tma/im2col_test.cu tma/operation_test.cu tma/parts_test.cu
  tma/driver_test.cpp)
add_twin_suites(pipeline HOPPER tma/pipeline_test.cu tma/feeding_test.cu)
add_twin_suites(wgmma HOPPER wgmma/multiply_test.cu wgmma/main_loop_test.cu wgmma/scheduling_test.cu
  wgmma/accumulator_test.cu wgmma/split_test.cu)

# For faults that show in the compiled code, but rarely or never in a result on Hopper.
add_test(NAME host.tma_instructions COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/tma/check_instructions.sh"
  "${PROJECT_SOURCE_DIR}" "${CMAKE_CUDA_COMPILER}" ${CMAKE_CUDA_HOST_COMPILER})
set_tests_properties(host.tma_instructions PROPERTIES LABELS host)

add_kernel_suites(gemm_kernels wgmma/gemm_kernels_test.cu)
add_kernel_suites(expert_kernels wgmma/expert_kernels_test.cu wgmma/register_cliffs.cu)
add_kernel_suites(attention_kernels wgmma/attention_kernels_test.cu)

cudasafe_add_program(cost_model_test HOPPER wgmma/cost_model_test.cu)
target_link_libraries(cost_model_test PRIVATE test_main)
add_test(NAME host.cost_model COMMAND cost_model_test)
set_tests_properties(host.cost_model PROPERTIES LABELS host)

add_trap_suite(portable_traps traps/portable_traps.cu)
add_trap_suite(kernel_traps traps/kernel_traps.cu ALONE)
add_trap_suite(hopper_traps traps/hopper_traps.cu HOPPER ALONE)

cudasafe_add_program(host_test core/index64_test.cpp core/error_test.cpp memory/inspect_test.cpp memory/span_test.cpp
  memory/refers_to_test.cpp layout/view_test.cpp layout/index_space_test.cpp tma/rules_test.cpp sanitizer/element_use_test.cpp)
target_link_libraries(host_test PRIVATE test_main)
if(TARGET fmt::fmt-header-only)
  target_sources(host_test PRIVATE interop/fmt_test.cpp)
  target_link_libraries(host_test PRIVATE fmt::fmt-header-only)
else()
  cudasafe_skip_test(host.fmt host fmt)
endif()
add_test(NAME host.logic COMMAND host_test)
set_tests_properties(host.logic PROPERTIES LABELS host)

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)

# The Python package, as the wheel lays it out.
if(CUDASAFE_INSTALL)
  set(site "${CMAKE_CURRENT_BINARY_DIR}/site")
  foreach(component Unspecified python)
    add_test(NAME host.python_package.${component} COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}"
      --prefix "${site}/cudasafe" --component ${component})
    set_tests_properties(host.python_package.${component} PROPERTIES LABELS host FIXTURES_SETUP python_package)
  endforeach()
endif()

add_subdirectory(interop)
add_subdirectory(fake_runtime)
add_subdirectory(compile_fail)
add_subdirectory(headers)
add_subdirectory(consumer)
add_subdirectory(lint)
add_subdirectory(docs)
add_subdirectory(packaging)
