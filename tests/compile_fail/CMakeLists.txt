# One test for each mistake, and one for the twins of each file. cmake/refusal.cmake has the format.
file(GLOB sources RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS *.cu "${PROJECT_SOURCE_DIR}/examples/mistakes/*.cu")
# The preset runs eight tests at once, but more compilers than cores only slow each other down.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR slots "(8 + ${cores} - 1) / ${cores}")

# add_refusal_test(<name> <script in cmake/> <definition>...)
function(add_refusal_test name script)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "")
  add_test(NAME compile-fail.${name} COMMAND ${CUDASAFE_REFUSAL_COMMAND} ${arg_UNPARSED_ARGUMENTS}
    -P "${PROJECT_SOURCE_DIR}/cmake/${script}.cmake")
  set_tests_properties(compile-fail.${name} PROPERTIES LABELS compile-fail FIXTURES_SETUP refusals
    PROCESSORS ${slots})
endfunction()

set(joined_twins "")
foreach(source IN LISTS sources)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${source}")
  get_filename_component(group "${source}" NAME_WE)
  file(READ "${PROJECT_SOURCE_DIR}/${source}" text)
  string(REGEX MATCHALL "\n#ifdef MISTAKE_[a-z0-9_]+" cases "${text}")
  list(TRANSFORM cases REPLACE ".*MISTAKE_" "")
  foreach(case IN LISTS cases)
    add_refusal_test(${group}.${case} refusal -DSOURCE=${source} -DCASE=${case} -DTOGETHER=${CUDASAFE_JOIN_SOURCES})
    set_tests_properties(compile-fail.${group}.${case} PROPERTIES FIXTURES_REQUIRED refusals_together)
  endforeach()
  if(CUDASAFE_JOIN_SOURCES AND NOT text MATCHES "// twin flags: ")
    list(APPEND joined_twins ${source})
  else()
    add_refusal_test(${group}.twins refusal -DSOURCE=${source})
  endif()
endforeach()

if(CUDASAFE_JOIN_SOURCES)
  add_refusal_test(twins refusals_together "-DSOURCES=${joined_twins}" -DTWINS=ON)
  add_refusal_test(together refusals_together "-DSOURCES=${sources}")
  # The other cases wait for this one, so it starts first.
  set_tests_properties(compile-fail.together PROPERTIES FIXTURES_SETUP "refusals;refusals_together" COST 1000)
endif()
