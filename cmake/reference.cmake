# The API reference, from the doc comments.
find_package(Doxygen REQUIRED)

set(DOXYGEN_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(DOXYGEN_STRIP_FROM_PATH "${PROJECT_SOURCE_DIR}/include")
set(DOXYGEN_STRIP_FROM_INC_PATH "${PROJECT_SOURCE_DIR}/include")
set(DOXYGEN_JAVADOC_AUTOBRIEF YES)
set(DOXYGEN_BUILTIN_STL_SUPPORT YES)
set(DOXYGEN_HAVE_DOT NO)
set(DOXYGEN_QUIET YES)
set(DOXYGEN_SHOW_FILES NO)
if(CUDASAFE_WERROR)
  set(DOXYGEN_WARN_AS_ERROR FAIL_ON_WARNINGS)
endif()

# Refused overloads and `detail` have no doc comments, and stay out. Members that a public class
# inherits from `detail` are shown as its own.
set(DOXYGEN_HIDE_UNDOC_MEMBERS YES)
set(DOXYGEN_HIDE_UNDOC_CLASSES YES)
set(DOXYGEN_HIDE_UNDOC_NAMESPACES YES)
set(DOXYGEN_INLINE_INHERITED_MEMB YES)

# Users never write the versioned inline namespace, and Doxygen cannot follow names through it.
set(DOXYGEN_INPUT_FILTER "sed s/::inline.CUDASAFE_ABI//")

set(DOXYGEN_MACRO_EXPANSION YES)
set(DOXYGEN_INCLUDE_PATH "${PROJECT_SOURCE_DIR}/include")
set(DOXYGEN_PREDEFINED __CUDACC__ "__attribute__(x)=" "__launch_bounds__(...)=" "__forceinline__=inline"
  "__host__=" "CUDASAFE_PER_FILE=" "CUDASAFE_HOST_DEVICE=" "CUDASAFE_DEVICE_ACCESS=__device__")

doxygen_add_docs(reference include/cudasafe cmake/reference.dox
  COMMENT "Writing ${PROJECT_BINARY_DIR}/html/index.html")

find_program(CUDASAFE_MKDOCS mkdocs)
if(CUDASAFE_MKDOCS)
  set(build_site "${CUDASAFE_MKDOCS}" build --strict --quiet --config-file docs/site/mkdocs.yml)
else()
  set(build_site "${CMAKE_COMMAND}" -E echo "The site needs MkDocs: pip install mkdocs-material"
    COMMAND "${CMAKE_COMMAND}" -E false)
endif()
add_custom_target(site COMMAND "${CMAKE_COMMAND}" -E env PYTHONDONTWRITEBYTECODE=1 NO_MKDOCS_2_WARNING=1 ${build_site}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMENT "Writing ${PROJECT_SOURCE_DIR}/build/site/index.html" VERBATIM)
add_dependencies(site reference)
