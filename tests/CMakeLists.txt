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

# A lazy load, or two streams that share a hardware queue, would wait for a stalled stream.
set(gpu_environment CUDA_MODULE_LOADING=EAGER CUDA_DEVICE_MAX_CONNECTIONS=32)
set(gpu_properties LABELS gpu SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)

# Sets `variable` to one source file that includes the given ones. Parsing the headers is most of a
# small file's cost, and this CMake has no unity builds for CUDA.
function(join_sources variable name)
  list(TRANSFORM ARGN REPLACE "(.+)" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\1\"\n")
  list(JOIN ARGN "" text)
  file(CONFIGURE OUTPUT ${name}_joined.cu CONTENT "${text}")
  set(${variable} "${CMAKE_CURRENT_BINARY_DIR}/${name}_joined.cu" PARENT_SCOPE)
endfunction()

# add_gpu_program(<target> [HOPPER] <source>...)
function(add_gpu_program target)
  cudasafe_add_program(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE test_main "$<IF:$<IN_LIST:HOPPER,${ARGN}>,hopper_gate,gpu_gate>")
endfunction()

# Only for `ctest -C sanitize`. Cases that provoke API errors, stall streams or are huge stay out,
# and at least one must remain.
function(add_sanitizer_test tool name)
  add_test(NAME sanitize.${tool}.${name} CONFIGURATIONS sanitize COMMAND "${CUDASAFE_SANITIZER}"
    --tool ${tool} --error-exitcode 1 $<TARGET_FILE:${name}_test> --test-suite-exclude=unsanitized)
  set_tests_properties(sanitize.${tool}.${name} PROPERTIES ${gpu_properties}
    FAIL_REGULAR_EXPRESSION "test cases: +0 ")
  add_dependencies(sanitize ${name}_test)
endfunction()

# add_gpu_suite(<name> [HOPPER] <source>... [JOINED <source>...] [SANITIZE <tool>...])
function(add_gpu_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "JOINED;SANITIZE")
  set(joined "")
  if(arg_JOINED)
    join_sources(joined ${name} ${arg_JOINED})
  endif()
  add_gpu_program(${name}_test ${arg_UNPARSED_ARGUMENTS} ${joined})
  add_test(NAME gpu.${name} COMMAND ${name}_test)
  set_tests_properties(gpu.${name} PROPERTIES ${gpu_properties} ENVIRONMENT "${gpu_environment}")
  foreach(tool memcheck ${arg_SANITIZE})
    add_sanitizer_test(${tool} ${name})
  endforeach()
endfunction()

# Runs the suite's skipped case whose name starts with "<title>:", which spoils its process.
function(add_isolated_case suite title)
  string(REPLACE " " "_" name "gpu.${suite}.${title}")
  add_test(NAME ${name} COMMAND ${suite}_test --no-skip "--test-case=${title}:*")
  set_tests_properties(${name} PROPERTIES ${gpu_properties} FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

find_program(CUDASAFE_SANITIZER compute-sanitizer HINTS "${CUDAToolkit_BIN_DIR}")
add_custom_target(sanitize USES_TERMINAL VERBATIM
  COMMAND "${CMAKE_CTEST_COMMAND}" -C sanitize -R "^sanitize\\." --output-on-failure)

add_gpu_suite(runtime runtime/per_thread_test.cpp JOINED runtime/stream_test.cu process/context_test.cu)
set_source_files_properties(runtime/per_thread_test.cpp PROPERTIES
  COMPILE_DEFINITIONS CUDA_API_PER_THREAD_DEFAULT_STREAM)
add_gpu_suite(memory JOINED memory/buffer_test.cu memory/structure_test.cu)
add_gpu_suite(lifetime JOINED memory/random_sequence_test.cu memory/neighbour_test.cu memory/lifetime_test.cu)
add_isolated_case(lifetime "kernel fault")
add_gpu_suite(plain_cpp memory/plain_cpp_test.cpp)
add_gpu_suite(launch JOINED launch/launch_test.cu launch/shape_test.cu)
add_gpu_suite(graph JOINED graph/capture_test.cu graph/build_test.cu graph/temporaries_test.cu)
add_gpu_suite(layout JOINED layout/copy_test.cu layout/kernel_test.cu SANITIZE racecheck)
add_gpu_suite(heap heap/heap_test.cu SANITIZE racecheck)
add_isolated_case(heap "huge heap")
add_subdirectory(process)

option(CUDASAFE_TEST_NDEBUG "Build the TMA, pipeline and wgmma suites a second time, with NDEBUG" ON)

# add_hopper_suite(<name> <source>...)
# Device checks slow a kernel enough to hide a missing fence, so each suite has a twin without them.
function(add_hopper_suite name)
  add_gpu_suite(${name} HOPPER ${ARGN} SANITIZE racecheck synccheck)
  if(NOT CUDASAFE_TEST_NDEBUG)
    cudasafe_skip_test(gpu.${name}.ndebug gpu "a build with CUDASAFE_TEST_NDEBUG")
    return()
  endif()
  list(FILTER ARGN INCLUDE REGEX "\\.cu$")
  add_gpu_program(${name}_ndebug_test HOPPER ${ARGN})
  target_compile_definitions(${name}_ndebug_test PRIVATE NDEBUG)
  add_test(NAME gpu.${name}.ndebug COMMAND ${name}_ndebug_test)
  set_tests_properties(gpu.${name}.ndebug PROPERTIES ${gpu_properties} ENVIRONMENT "${gpu_environment}")
endfunction()
add_hopper_suite(tma tma/tiled_test.cu tma/im2col_test.cu tma/operation_test.cu tma/driver_test.cpp)
add_hopper_suite(pipeline tma/pipeline_test.cu)
add_hopper_suite(wgmma wgmma/multiply_test.cu)

# For faults that show in the compiled code, but rarely or never in a result on Hopper.
add_test(NAME host.tma_instructions COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/tma/check_instructions.sh"
  "${PROJECT_SOURCE_DIR}" "${CMAKE_CUDA_COMPILER}" ${CMAKE_CUDA_HOST_COMPILER})
set_tests_properties(host.tma_instructions PROPERTIES LABELS host)

add_gpu_suite(kernels HOPPER wgmma/kernels_test.cu)
target_compile_options(kernels_test PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O2 -Xptxas=-v>)
target_compile_definitions(kernels_test PRIVATE CUDASAFE_CHECKED=0)
set_target_properties(kernels_test PROPERTIES CUDA_COMPILER_LAUNCHER "sh;${CMAKE_CURRENT_SOURCE_DIR}/wgmma/check_ptxas.sh")

# A trap loses the context, so each of these cases gets a process, which must print the report.
function(add_trap_suite name source)
  add_gpu_program(${name}_traps ${source} ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} cases REGEX "^TEST_CASE")
  foreach(case IN LISTS cases)
    string(REGEX MATCH "\"([a-z_0-9]+): (.*)\"" found "${case}")
    set(test gpu.trap.${CMAKE_MATCH_1})
    add_test(NAME ${test} COMMAND ${name}_traps "--test-case=${CMAKE_MATCH_1}:*")
    set_tests_properties(${test} PROPERTIES ${gpu_properties}
      PASS_REGULAR_EXPRESSION "cudasafe: [^\n]*${CMAKE_MATCH_2}.* in block .*Status: SUCCESS")
  endforeach()
endfunction()
add_trap_suite(portable traps/portable_traps.cu)
add_trap_suite(hopper traps/hopper_traps.cu HOPPER)

cudasafe_add_program(host_test core/index64_test.cpp core/error_test.cpp memory/inspect_test.cpp
  layout/view_test.cpp layout/index_space_test.cpp tma/rules_test.cpp)
target_link_libraries(host_test PRIVATE test_main)
add_test(NAME host.logic COMMAND host_test)
set_tests_properties(host.logic PROPERTIES LABELS host)

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)

add_subdirectory(interop)
add_subdirectory(fake_runtime)
add_subdirectory(compile_fail)
add_subdirectory(headers)
add_subdirectory(consumer)
add_subdirectory(docs)
