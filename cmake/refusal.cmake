# Compiles one mistake of a file, or all of its corrected twins. A case looks like this:
#
#   #ifdef MISTAKE_<name>  // expect: <text of the first error>
#   <the mistake>
#   #else
#   <its twin>
#   #endif
#
# "// flags: ..." on a line of the mistake adds compiler flags. Where a compiler leaves no choice,
# "// no line: <why>" waives the user's line, and "// not our words: <why>" the word cudasafe.
# "// twin flags: ..." anywhere adds flags to the twins.
#
# Inputs: COMPILER (nvcc or clang), FLAGS, HOST_COMPILER, ROOT, SCRATCH, SOURCE (relative to ROOT),
# CASE (none for the twins), and SHOW to print the refusal. The output is left in SCRATCH, for the
# manual.
cmake_minimum_required(VERSION 3.25)

set(max_lines 25)
file(READ "${ROOT}/${SOURCE}" text)

function(count_lines variable content)
  string(REGEX REPLACE "[^\n]" "" newlines "${content}")
  string(LENGTH "${newlines}" count)
  set(${variable} ${count} PARENT_SCOPE)
endfunction()

set(flags "")
if(CASE)
  if(NOT text MATCHES "#ifdef MISTAKE_${CASE} +// expect: ([^\n]+)\n")
    message(FATAL_ERROR "${SOURCE} has no case ${CASE}")
  endif()
  set(expected "${CMAKE_MATCH_1}")
  string(FIND "${text}" "${CMAKE_MATCH_0}" start)
  string(SUBSTRING "${text}" 0 ${start} before)
  string(SUBSTRING "${text}" ${start} -1 mistake)
  string(FIND "${mistake}" "\n#else" end)
  string(FIND "${mistake}" "\n#endif" close)
  if(end EQUAL -1 OR close LESS end)
    message(FATAL_ERROR "${CASE} has no corrected twin")
  endif()
  string(SUBSTRING "${mistake}" 0 ${end} mistake)
  if(mistake MATCHES "// flags: ([^\n]+)")
    separate_arguments(flags UNIX_COMMAND "${CMAKE_MATCH_1}")
  endif()
  list(APPEND flags -DMISTAKE_${CASE})
elseif(text MATCHES "// twin flags: ([^\n]+)")
  separate_arguments(flags UNIX_COMMAND "${CMAKE_MATCH_1}")
endif()
if(COMPILER MATCHES "clang[^/]*$")
  list(APPEND flags -xcuda --cuda-gpu-arch=sm_90a)
else()
  if(NOT flags MATCHES "-arch")
    list(APPEND flags -gencode=arch=compute_90a,code=sm_90a)
  endif()
  if(HOST_COMPILER)
    list(APPEND flags -ccbin "${HOST_COMPILER}")
  endif()
  list(APPEND flags --extended-lambda)
endif()
separate_arguments(FLAGS UNIX_COMMAND "${FLAGS}")

# Host access to device memory is refused at code generation, so this must be a full compilation.
string(MAKE_C_IDENTIFIER "${SOURCE}.${CASE}" object)
file(MAKE_DIRECTORY "${SCRATCH}")
execute_process(
  COMMAND "${COMPILER}" -std=c++20 -Iinclude ${FLAGS} ${flags} -c "${SOURCE}" -o "${SCRATCH}/${object}.o"
  WORKING_DIRECTORY "${ROOT}" RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)

file(WRITE "${SCRATCH}/${object}.txt" "${output}")

function(reject why)
  message("${output}")
  message(FATAL_ERROR "${SOURCE} ${CASE}: ${why}")
endfunction()

if(NOT CASE)
  if(NOT status EQUAL 0 OR output MATCHES "warning")
    reject("the corrected twins must compile without warnings")
  endif()
  return()
endif()

if(status EQUAL 0)
  reject("the mistake compiled")
endif()
string(REGEX MATCH "[^\n]*(error( #[0-9]+-D)?|fatal) *: [^\n]*" first_error "${output}")
string(FIND "${first_error}" "${expected}" found)
if(found EQUAL -1 OR NOT (first_error MATCHES "cudasafe" OR mistake MATCHES "// not our words: "))
  reject("the first error does not say \"${expected}\"")
endif()
count_lines(printed "${output}")
if(printed GREATER max_lines)
  reject("${printed} lines of output, more than ${max_lines}")
endif()

count_lines(first "${before}")
count_lines(length "${mistake}")
math(EXPR last "${first} + 1 + ${length}")
math(EXPR first "${first} + 2")
set(named FALSE)
foreach(line RANGE ${first} ${last})
  if(output MATCHES "${SOURCE}(\\(${line}\\)|:${line}:)|line ${line} of ${SOURCE}")
    set(named TRUE)
  endif()
endforeach()
if(NOT named AND NOT mistake MATCHES "// no line: ")
  reject("the output does not name a line from ${first} to ${last}")
endif()

if(SHOW)
  string(REGEX MATCH "^// ([^\n]*)" title "${text}")
  message("\n==== ${CMAKE_MATCH_1}\n\n${output}")
endif()
