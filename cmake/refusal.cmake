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
# "// twin flags: ..." anywhere adds flags to the twins, and "// most lines: <n>" anywhere lowers
# the limit on each refusal's length.
#
# Inputs: COMPILER (nvcc or clang), FLAGS, HOST_COMPILER, ROOT, SCRATCH, SOURCE (relative to ROOT),
# CASE (none for the twins), and SHOW to print the refusal. With TOGETHER, a case passes at once if
# refusals_together.cmake has found its refusal. The output is left in SCRATCH, for the manual.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/refusal_common.cmake")

file(READ "${ROOT}/${SOURCE}" text)
string(MAKE_C_IDENTIFIER "${SOURCE}.${CASE}" object)

set(flags "")
if(NOT CASE)
  if(text MATCHES "// twin flags: ([^\n]+)")
    separate_arguments(flags UNIX_COMMAND "${CMAKE_MATCH_1}")
  endif()
  compile("${SOURCE}" ${flags})
  if(NOT status EQUAL 0 OR output MATCHES "warning")
    reject("the corrected twins must compile without warnings")
  endif()
  return()
endif()

if(TOGETHER AND EXISTS "${found_together}/${object}.txt")
  file(COPY_FILE "${found_together}/${object}.txt" "${SCRATCH}/${object}.txt")
  return()
endif()

read_case(${CASE})
if(mistake MATCHES "// flags: ([^\n]+)")
  separate_arguments(flags UNIX_COMMAND "${CMAKE_MATCH_1}")
endif()
compile("${SOURCE}" ${flags} -DMISTAKE_${CASE})
judge("${output}")
if(status EQUAL 0)
  reject("the mistake compiled")
elseif(flaw)
  reject("${flaw}")
endif()

if(SHOW)
  string(REGEX MATCH "^// ([^\n]*)" title "${text}")
  message("\n==== ${CMAKE_MATCH_1}\n\n${output}")
endif()
