# cudasafe_lint(<target> [OPTIONAL])
#
# Runs the checks of cudasafe.clang-tidy on each CUDA and C++ source of the target, whenever that
# source is compiled. A finding fails the build. It needs clang-tidy 22 or later; without one,
# configuring fails, or with OPTIONAL prints a notice.
#
# CUDASAFE_CLANG_TIDY names the program, and CUDASAFE_LINT_FLAGS is a list of more flags for clang.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.25)

function(cudasafe_lint target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OPTIONAL" "" "")
  if(arg_UNPARSED_ARGUMENTS OR NOT TARGET ${target})
    message(FATAL_ERROR "cudasafe: cannot lint \"${ARGV}\"; write cudasafe_lint(<target> [OPTIONAL]) after adding the target")
  endif()
  get_target_property(aliased ${target} ALIASED_TARGET)
  if(aliased)
    set(target ${aliased})
  endif()
  get_target_property(type ${target} TYPE)
  get_target_property(imported ${target} IMPORTED)
  if(imported OR type MATCHES "INTERFACE_LIBRARY|UTILITY")
    message(FATAL_ERROR "cudasafe: ${target} compiles nothing, so it cannot be linted; lint a target that uses it")
  endif()

  _cudasafe_find_clang_tidy(program problem)
  if(problem AND arg_OPTIONAL)
    message(NOTICE "cudasafe: ${target} is not linted, because ${problem}")
    return()
  elseif(problem)
    message(FATAL_ERROR "cudasafe: cannot lint ${target}, because ${problem}. Install it, set "
      "CUDASAFE_CLANG_TIDY to its path, or write cudasafe_lint(${target} OPTIONAL)")
  endif()

  set(host g++)
  if(CMAKE_CXX_COMPILER)
    set(host "${CMAKE_CXX_COMPILER}")
  endif()
  set(folder "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(inputs "${folder}/cudasafe-lint.sh" "${folder}/cudasafe.clang-tidy")
  set_property(TARGET ${target} PROPERTY CUDASAFE_LINT_LAUNCHER
    bash ${inputs} "${program}" "${host}" ${CUDASAFE_LINT_FLAGS} --)
  # Waits for the end of the project, so that a launcher that is set later does not replace this one.
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [[${CMAKE_SOURCE_DIR}]] CALL _cudasafe_add_lint_launcher [[${target}]])")

  # Make does not recompile when a launcher changes, but it does when a definition changes.
  set(setup "${program} ${CUDASAFE_LINT_FLAGS}")
  foreach(input IN LISTS inputs)
    file(SHA1 "${input}" hash)
    string(SHA1 setup "${setup} ${hash}")
  endforeach()
  string(SUBSTRING "${setup}" 0 8 setup)
  target_compile_definitions(${target} PRIVATE CUDASAFE_LINT_SETUP=0x${setup})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
endfunction()

# As a compiler launcher, the lint sees each source's real flags, and runs exactly when the compiler
# does. A launcher that the target already has, such as ccache, runs inside it.
function(_cudasafe_add_lint_launcher target)
  get_property(lint TARGET ${target} PROPERTY CUDASAFE_LINT_LAUNCHER)
  foreach(language CUDA CXX)
    get_property(launcher TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER)
    if(NOT launcher MATCHES "cudasafe-lint\\.sh")
      set_property(TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER ${lint} ${launcher})
    endif()
  endforeach()
endfunction()

# Sets the first variable to clang-tidy's path, and the second to why it cannot be used, if so.
function(_cudasafe_find_clang_tidy program_variable problem_variable)
  set(names clang-tidy)
  foreach(version RANGE 22 30)
    list(APPEND names clang-tidy-${version})
  endforeach()
  find_program(CUDASAFE_CLANG_TIDY NAMES ${names} VALIDATOR _cudasafe_is_new_clang_tidy
    DOC "clang-tidy 22 or later, for cudasafe_lint")

  set(usable TRUE)
  set(problem "")
  if(CUDASAFE_CLANG_TIDY)
    _cudasafe_is_new_clang_tidy(usable "${CUDASAFE_CLANG_TIDY}")
  else()
    set(problem "clang-tidy 22 or later was not found")
  endif()
  if(NOT usable)
    set(problem "${CUDASAFE_CLANG_TIDY} is not clang-tidy 22 or later, with custom checks")
  endif()
  set(${program_variable} "${CUDASAFE_CLANG_TIDY}" PARENT_SCOPE)
  set(${problem_variable} "${problem}" PARENT_SCOPE)
endfunction()

# Asks for the checks instead of the version, because clang-tidy can be built without custom checks.
function(_cudasafe_is_new_clang_tidy result program)
  execute_process(COMMAND "${program}" --experimental-custom-checks --list-checks
    "--config-file=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/cudasafe.clang-tidy" OUTPUT_VARIABLE checks ERROR_QUIET)
  if(NOT checks MATCHES "custom-cudasafe-")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

cmake_policy(POP)
