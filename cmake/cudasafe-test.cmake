# cudasafe_add_sanitizer_tests(<name> COMMAND <target or program> [<argument>...]
#                              [TOOLS <tool>...] [FLAGS <flag>...] [CONFIGURATIONS <name>...]
#                              [PROPERTIES <property> <value>...])
#
# Adds the test <name>.<tool> for each of compute-sanitizer's tools, by default all four. It fails if
# the program fails or the tool reports an error.
function(cudasafe_add_sanitizer_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;TOOLS;FLAGS;CONFIGURATIONS;PROPERTIES")
  if(NOT arg_COMMAND OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "cudasafe_add_sanitizer_tests takes a name, and then COMMAND <program>")
  endif()
  set(known memcheck racecheck initcheck synccheck)
  if(NOT arg_TOOLS)
    set(arg_TOOLS ${known})
  endif()
  list(POP_FRONT arg_COMMAND program)
  # The target may be defined after this call, as add_test allows.
  if(program MATCHES "^[A-Za-z0-9_.+:-]+$")
    set(exists "$<TARGET_EXISTS:${program}>")
    set(program "$<${exists}:$<TARGET_FILE:${program}>>$<$<NOT:${exists}>:${program}>")
  endif()
  if(arg_CONFIGURATIONS)
    list(PREPEND arg_CONFIGURATIONS CONFIGURATIONS)
  endif()
  # Without the tool the project still configures, and CTest reports these tests as not run.
  find_program(CUDASAFE_COMPUTE_SANITIZER compute-sanitizer HINTS "${CUDAToolkit_BIN_DIR}")
  get_property(warned GLOBAL PROPERTY CUDASAFE_LACKS_COMPUTE_SANITIZER)
  if(NOT CUDASAFE_COMPUTE_SANITIZER AND NOT warned)
    message(WARNING "compute-sanitizer was not found: set CUDASAFE_COMPUTE_SANITIZER to its path")
    set_property(GLOBAL PROPERTY CUDASAFE_LACKS_COMPUTE_SANITIZER ON)
  endif()
  foreach(tool IN LISTS arg_TOOLS)
    if(NOT tool IN_LIST known)
      message(FATAL_ERROR "compute-sanitizer has no tool ${tool}; its tools are ${known}")
    endif()
    add_test(NAME ${name}.${tool} ${arg_CONFIGURATIONS} COMMAND "${CUDASAFE_COMPUTE_SANITIZER}"
      --tool ${tool} --error-exitcode 1 ${arg_FLAGS} "${program}" ${arg_COMMAND})
    if(arg_PROPERTIES)
      set_tests_properties(${name}.${tool} PROPERTIES ${arg_PROPERTIES})
    endif()
  endforeach()
endfunction()
