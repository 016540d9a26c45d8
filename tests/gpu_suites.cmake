# The functions that build GPU test suites and register them with CTest.

# A lazy load, or two streams that share a hardware queue, would wait for a stalled stream.
set(gpu_environment CUDA_MODULE_LOADING=EAGER CUDA_DEVICE_MAX_CONNECTIONS=32)
# GPU tests run one at a time, so they must start at once, beside the others. CTest first starts the
# tests that another waits for, as the last clean-up does for these, and then goes by cost.
set(gpu_properties LABELS gpu SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu COST 500 FIXTURES_REQUIRED consumer_scratch)
set(at_least_one_case FAIL_REGULAR_EXPRESSION "test cases: +0 ")

add_custom_target(sanitize USES_TERMINAL VERBATIM
  COMMAND "${CMAKE_CTEST_COMMAND}" -C sanitize -R "^sanitize\\." --parallel 8 --output-on-failure)

# add_gpu_program(<target> [HOPPER])
function(add_gpu_program target)
  cudasafe_add_program(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE test_main "$<IF:$<IN_LIST:HOPPER,${ARGN}>,hopper_gate,gpu_gate>")
endfunction()

if(CUDASAFE_JOIN_SOURCES)
  add_gpu_program(portable_suites)
  add_gpu_program(hopper_suites HOPPER)
  cudasafe_join(portable_suites)
  cudasafe_join(hopper_suites)
endif()

# add_gpu_cases(<name> [HOPPER] [ALONE] <source>... [LINK <library>...])
# Builds the sources' test cases, and sets <name>_command to the command that runs them. They are in
# the program <name>_test, unless CUDASAFE_JOIN_SOURCES moves them to a shared one. ALONE prevents
# that, for sources that need flags of their own.
function(add_gpu_cases name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOPPER;ALONE" "" "LINK")
  set(sources ${arg_UNPARSED_ARGUMENTS})
  set(target ${name}_test)
  set(filter "")
  if(CUDASAFE_JOIN_SOURCES AND NOT arg_ALONE)
    set(target portable_suites)
    if(arg_HOPPER)
      set(target hopper_suites)
    endif()
    list(JOIN sources ",*/" filter)
    set(filter "--source-file=*/${filter}")
  elseif(arg_HOPPER)
    add_gpu_program(${target} HOPPER)
  else()
    add_gpu_program(${target})
  endif()

  foreach(source IN LISTS sources)
    if(source MATCHES "\\.cu$" AND NOT arg_ALONE)
      cudasafe_join(${target} ${source})
    else()
      target_sources(${target} PRIVATE ${source})
    endif()
  endforeach()
  target_link_libraries(${target} PRIVATE ${arg_LINK})
  set(${name}_target ${target} PARENT_SCOPE)
  set(${name}_command $<TARGET_FILE:${target}> ${filter} PARENT_SCOPE)
endfunction()

# add_gpu_suite(<name> <arguments of add_gpu_cases>... [SANITIZE <tool>...] [SANITIZER_FLAGS <flag>...]
#               [ISOLATED <title>...])
# Adds the test gpu.<name>, and for `ctest -C sanitize` one under memcheck and under each tool.
# An ISOLATED case is marked as skipped, is named "<title>: ...", and needs a process of its own.
function(add_gpu_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SANITIZE;SANITIZER_FLAGS;ISOLATED")
  add_gpu_cases(${name} ${arg_UNPARSED_ARGUMENTS})
  add_test(NAME gpu.${name} COMMAND ${${name}_command})
  set_tests_properties(gpu.${name} PROPERTIES ${gpu_properties} ${at_least_one_case}
    ENVIRONMENT "${gpu_environment}")

  foreach(title IN LISTS arg_ISOLATED)
    string(REPLACE " " "_" test "gpu.${name}.${title}")
    add_test(NAME ${test} COMMAND ${${name}_command} --no-skip "--test-case=${title}:*")
    set_tests_properties(${test} PROPERTIES ${gpu_properties} ${at_least_one_case})
  endforeach()

  # Cases that provoke API errors, stall streams or are huge are marked UNSANITIZED. The rest can
  # share the GPU, so these tests take no lock.
  cudasafe_add_sanitizer_tests(sanitize.${name} CONFIGURATIONS sanitize
    COMMAND ${${name}_command} --test-suite-exclude=unsanitized
    TOOLS memcheck ${arg_SANITIZE} FLAGS ${arg_SANITIZER_FLAGS}
    PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 ${at_least_one_case})
  add_dependencies(sanitize ${${name}_target})
endfunction()

option(CUDASAFE_TEST_NDEBUG "Build the suites that test synchronization both with and without device checks" ON)

# add_twin_suites(<name> [HOPPER] <source>...)
# Device checks slow a kernel enough to hide a missing fence, so each suite has a twin without them.
function(add_twin_suites name)
  add_gpu_suite(${name} ${ARGN} SANITIZE racecheck synccheck)
  if(NOT CUDASAFE_TEST_NDEBUG)
    cudasafe_skip_test(gpu.${name}.ndebug gpu "a build with CUDASAFE_TEST_NDEBUG")
    return()
  endif()
  list(FILTER ARGN INCLUDE REGEX "\\.cu$|^HOPPER$")
  add_gpu_cases(${name}_ndebug ALONE ${ARGN})
  target_compile_definitions(${name}_ndebug_test PRIVATE NDEBUG)
  add_test(NAME gpu.${name}.ndebug COMMAND ${${name}_ndebug_command})
  set_tests_properties(gpu.${name}.ndebug PROPERTIES ${gpu_properties} ENVIRONMENT "${gpu_environment}")
endfunction()

# add_kernel_suites(<name> <source>...)
# Tests example kernels as they are benchmarked, with device checks off, and a twin with them on. The
# build fails if ptxas spills registers or serializes wgmma in the first.
function(add_kernel_suites name)
  add_gpu_suite(${name} HOPPER ALONE ${ARGN})
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O2 -Xptxas=-v>)
  target_compile_definitions(${name}_test PRIVATE CUDASAFE_CHECKED=0)
  if(NOT CUDASAFE_SANITIZE) # Its calls make ptxas spill, and serialize wgmma.
    set_target_properties(${name}_test PROPERTIES CUDA_COMPILER_LAUNCHER "sh;${CMAKE_CURRENT_SOURCE_DIR}/wgmma/check_ptxas.sh")
  endif()
  if(NOT CUDASAFE_TEST_NDEBUG)
    cudasafe_skip_test(gpu.${name}.checked gpu "a build with CUDASAFE_TEST_NDEBUG")
    return()
  endif()
  add_gpu_cases(${name}_checked HOPPER ALONE ${ARGN})
  target_compile_options(${name}_checked_test PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O2>)
  add_test(NAME gpu.${name}.checked COMMAND ${${name}_checked_command})
  set_tests_properties(gpu.${name}.checked PROPERTIES ${gpu_properties} ENVIRONMENT "${gpu_environment}")
endfunction()

# add_trap_suite(<name> <source> [HOPPER] [ALONE])
# A trap loses the context, so each of these cases gets a process, whose exception must have the report.
function(add_trap_suite name source)
  add_gpu_cases(${name} ${source} ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} cases REGEX "^TEST_CASE")
  foreach(case IN LISTS cases)
    string(REGEX MATCH "\"([a-z_0-9]+): (.*)\"" found "${case}")
    set(test gpu.trap.${CMAKE_MATCH_1})
    add_test(NAME ${test} COMMAND ${${name}_command} "--test-case=${CMAKE_MATCH_1}:*")
    set_tests_properties(${test} PROPERTIES ${gpu_properties}
      PASS_REGULAR_EXPRESSION "cudasafe: [^\n]*${CMAKE_MATCH_2}.* in block .*Status: SUCCESS")
  endforeach()
endfunction()
