# One test for each mistake, and one for all the twins of a file. cmake/refusal.cmake has the format.
file(GLOB sources RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS *.cu "${PROJECT_SOURCE_DIR}/examples/mistakes/*.cu")
# The preset runs eight tests at once, but more compilers than cores only slow each other down.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR slots "(8 + ${cores} - 1) / ${cores}")
foreach(source IN LISTS sources)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${source}")
  get_filename_component(group "${source}" NAME_WE)
  file(STRINGS "${PROJECT_SOURCE_DIR}/${source}" lines REGEX "^#ifdef MISTAKE_")
  string(REGEX MATCHALL "MISTAKE_[a-z0-9_]+" cases "${lines}")
  list(TRANSFORM cases REPLACE "^MISTAKE_" "")
  foreach(case IN LISTS cases ITEMS twins)
    string(REGEX REPLACE "^twins$" "" mistake "${case}")
    add_test(NAME compile-fail.${group}.${case} COMMAND ${CUDASAFE_REFUSAL_COMMAND} -DSOURCE=${source}
      -DCASE=${mistake} -P "${PROJECT_SOURCE_DIR}/cmake/refusal.cmake")
    set_tests_properties(compile-fail.${group}.${case} PROPERTIES LABELS compile-fail
      FIXTURES_SETUP refusals PROCESSORS ${slots})
  endforeach()
endforeach()
