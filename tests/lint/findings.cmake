# Lints SOURCES, and compares the findings with their `// lint: <check>` comments.
# Inputs: ROOT, SCRATCH, SOURCES, CONFIG, CLANG_TIDY and FLAGS.
cmake_minimum_required(VERSION 3.25)

set(expected "")
foreach(source IN LISTS SOURCES)
  cmake_path(GET source FILENAME name)
  file(READ "${source}" text)
  # Semicolons and brackets would upset the list of lines.
  string(REGEX REPLACE "[][;\\]" "" text "${text}")
  string(REPLACE "\n" ";" lines "${text}")
  set(number 0)
  foreach(line IN LISTS lines)
    math(EXPR number "${number} + 1")
    if(line MATCHES "// lint: ([a-z-]+)$")
      list(APPEND expected "${name}:${number} ${CMAKE_MATCH_1}")
    endif()
  endforeach()
endforeach()

file(STRINGS "${CONFIG}" checks REGEX "- Name: ")
list(TRANSFORM checks REPLACE ".*cudasafe-" "")
foreach(check IN LISTS checks)
  if(NOT expected MATCHES " ${check}(;|$)")
    message(FATAL_ERROR "no line expects ${check}")
  endif()
endforeach()

set(OUTPUT "${SCRATCH}/cases.cu")
include("${ROOT}/cmake/join.cmake")
# The library is not a system header here, so that a finding inside it would show.
execute_process(
  COMMAND "${CLANG_TIDY}" --quiet --experimental-custom-checks "--config-file=${CONFIG}" "${OUTPUT}"
    -- ${FLAGS} -std=c++20 -xcuda --cuda-host-only "-I${ROOT}/include"
  OUTPUT_VARIABLE output ERROR_VARIABLE output)

string(REGEX REPLACE "[][;]" "|" plain "${output}")
string(REGEX MATCHALL "[^/\n]*(error|warning): [^\n]*" found "${plain}")
list(TRANSFORM found REPLACE "^([^:]+:[0-9]+):[0-9]+: error: cudasafe: .*custom-cudasafe-([a-z-]+),.*" "\\1 \\2")

set(missed ${expected})
list(REMOVE_ITEM missed ${found})
list(REMOVE_ITEM found ${expected})
if(missed OR found)
  list(JOIN missed "\n  " missed)
  list(JOIN found "\n  " found)
  message("${output}")
  message(FATAL_ERROR "not reported:\n  ${missed}\nnot expected:\n  ${found}")
endif()
