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
#
# Parsing the headers is most of the cost. So CASE=together compiles all of a file's mistakes at
# once, and then a case with TOGETHER set is compiled alone only if that gave no good error for it.
cmake_minimum_required(VERSION 3.25)

set(max_lines 25)
file(READ "${ROOT}/${SOURCE}" text)
file(MAKE_DIRECTORY "${SCRATCH}")
string(MAKE_C_IDENTIFIER "${SOURCE}.${CASE}" object)

function(count_lines variable content)
  string(REGEX REPLACE "[^\n]" "" newlines "${content}")
  string(LENGTH "${newlines}" count)
  set(${variable} ${count} PARENT_SCOPE)
endfunction()

# Sets `expected`, `mistake` (its text), and `first` and `last` (its lines).
macro(read_case name)
  if(NOT text MATCHES "#ifdef MISTAKE_${name} +// expect: ([^\n]+)\n")
    message(FATAL_ERROR "${SOURCE} has no case ${name}")
  endif()
  set(expected "${CMAKE_MATCH_1}")
  string(FIND "${text}" "${CMAKE_MATCH_0}" start)
  string(SUBSTRING "${text}" 0 ${start} before)
  string(SUBSTRING "${text}" ${start} -1 mistake)
  string(FIND "${mistake}" "\n#else" end)
  string(FIND "${mistake}" "\n#endif" close)
  if(end EQUAL -1 OR close LESS end)
    message(FATAL_ERROR "${name} has no corrected twin")
  endif()
  string(SUBSTRING "${mistake}" 0 ${end} mistake)
  count_lines(first "${before}")
  count_lines(length "${mistake}")
  math(EXPR last "${first} + 1 + ${length}")
  math(EXPR first "${first} + 2")
endmacro()

# Sets `status` and `output`.
function(compile)
  set(flags ${ARGN})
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
  execute_process(
    COMMAND "${COMPILER}" -std=c++20 -Iinclude ${FLAGS} ${flags} -c "${SOURCE}" -o "${SCRATCH}/${object}.o"
    WORKING_DIRECTORY "${ROOT}" RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  file(WRITE "${SCRATCH}/${object}.txt" "${output}")
  return(PROPAGATE status output)
endfunction()

function(names_the_mistake variable output)
  set(${variable} FALSE PARENT_SCOPE)
  foreach(line RANGE ${first} ${last})
    if(output MATCHES "${SOURCE}(\\(${line}\\)|:${line}:)|line ${line} of ${SOURCE}")
      set(${variable} TRUE PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Sets `flaw` to what is wrong with `output` as the refusal of the case, or to nothing.
function(judge output)
  string(REGEX MATCH "[^\n]*(error( #[0-9]+-D)?|fatal) *: [^\n]*" first_error "${output}")
  string(FIND "${first_error}" "${expected}" found)
  count_lines(printed "${output}")
  names_the_mistake(named "${output}")
  set(flaw "")
  if(found EQUAL -1 OR NOT (first_error MATCHES "cudasafe" OR mistake MATCHES "// not our words: "))
    set(flaw "the first error does not say \"${expected}\"")
  elseif(printed GREATER max_lines)
    set(flaw "${printed} lines of output, more than ${max_lines}")
  elseif(NOT named AND NOT mistake MATCHES "// no line: ")
    set(flaw "the output does not name a line from ${first} to ${last}")
  endif()
  return(PROPAGATE flaw)
endfunction()

function(reject why)
  message("${output}")
  message(FATAL_ERROR "${SOURCE} ${CASE}: ${why}")
endfunction()

set(flags "")
if(NOT CASE)
  if(text MATCHES "// twin flags: ([^\n]+)")
    separate_arguments(flags UNIX_COMMAND "${CMAKE_MATCH_1}")
  endif()
  compile(${flags})
  if(NOT status EQUAL 0 OR output MATCHES "warning")
    reject("the corrected twins must compile without warnings")
  endif()
  return()
endif()

# Sets `own` to the diagnostics in `output` that name the case's lines. nvcc ends each with a blank line.
function(pick_diagnostics)
  set(rest "${output}\n\n")
  set(own "")
  while(rest MATCHES "\n\n")
    string(FIND "${rest}" "\n\n" end)
    string(SUBSTRING "${rest}" 0 ${end} diagnostic)
    math(EXPR end "${end} + 2")
    string(SUBSTRING "${rest}" ${end} -1 rest)
    names_the_mistake(named "${diagnostic}")
    if(named)
      string(APPEND own "${diagnostic}\n\n")
    endif()
  endwhile()
  return(PROPAGATE own)
endfunction()

string(MAKE_C_IDENTIFIER "${SOURCE}" found_together)
set(found_together "${SCRATCH}/${found_together}")

if(CASE STREQUAL together)
  file(REMOVE_RECURSE "${found_together}")
  string(REGEX MATCHALL "#ifdef MISTAKE_[a-z0-9_]+" open "${text}")
  list(TRANSFORM open REPLACE "#ifdef MISTAKE_" "")
  foreach(case IN LISTS open)
    read_case(${case})
    if(mistake MATCHES "// flags: ")
      list(REMOVE_ITEM open ${case})
    endif()
  endforeach()
  # One stage's errors hide a later stage's, so this goes on for as long as it finds any.
  set(progress TRUE)
  while(progress AND open)
    set(progress FALSE)
    list(TRANSFORM open PREPEND -DMISTAKE_ OUTPUT_VARIABLE flags)
    compile(${flags})
    if(status EQUAL 0)
      reject("these mistakes compiled: ${open}")
    endif()
    foreach(case IN LISTS open)
      read_case(${case})
      pick_diagnostics()
      judge("${own}")
      if(NOT flaw)
        file(WRITE "${found_together}/${case}.txt" "${own}")
        list(REMOVE_ITEM open ${case})
        set(progress TRUE)
      endif()
    endforeach()
  endwhile()
  return()
endif()

if(TOGETHER AND EXISTS "${found_together}/${CASE}.txt")
  file(COPY_FILE "${found_together}/${CASE}.txt" "${SCRATCH}/${object}.txt")
  return()
endif()

read_case(${CASE})
if(mistake MATCHES "// flags: ([^\n]+)")
  separate_arguments(flags UNIX_COMMAND "${CMAKE_MATCH_1}")
endif()
compile(${flags} -DMISTAKE_${CASE})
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
