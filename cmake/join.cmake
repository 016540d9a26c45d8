# Writes one source file that includes many. Parsing the headers is most of a small file's compile
# or lint time, and this way it is paid once. CMake 3.25 has no unity builds for CUDA.
#
#   cmake -DOUTPUT=<file> "-DSOURCES=<file>;..." [-DDISPATCH=ON] [-DUNSCOPED=ON] -P join.cmake
#
# Each source gets a namespace, unless UNSCOPED is set, so that their names cannot clash. With
# DISPATCH each one has a `main`, and the program's first argument says which to run: the file's
# name, with no extension.
cmake_minimum_required(VERSION 3.25)

set(quiet "  // NOLINT(bugprone-suspicious-include)")
set(headers "")
set(scoped "")
set(global "")
set(calls "")
foreach(source IN LISTS SOURCES)
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET source STEM name)
  file(READ "${source}" text)

  # Headers must be parsed outside the namespaces. Their guards then skip the second inclusion.
  # __has_include stands in for any #if that a source has round an optional header.
  string(REGEX MATCHALL "(^|\n)#include [<\"][^>\"]+[>\"]" includes "${text}")
  foreach(line IN LISTS includes)
    string(REGEX MATCH "[<\"](.+)[>\"]" header "${line}")
    if(header MATCHES "^\"(.+)\"" AND EXISTS "${folder}/${CMAKE_MATCH_1}")
      cmake_path(SET beside NORMALIZE "${folder}/${CMAKE_MATCH_1}")
      set(header "\"${beside}\"")
    endif()
    list(APPEND headers "#if __has_include(${header})\n#include ${header}\n#endif\n")
  endforeach()

  if(UNSCOPED OR text MATCHES "\n(struct|class) (cs|cudasafe)::|\nnamespace [a-z0-9_:]+ {")
    # Neither a specialization nor a reopened namespace works from inside another namespace.
    string(APPEND global "#include \"${source}\"${quiet}\n")
  else()
    cmake_path(GET folder FILENAME module)
    string(MAKE_C_IDENTIFIER "${module}_${name}" scope)
    string(APPEND scoped "namespace ${scope} {\n#include \"${source}\"${quiet}\n}\n")
    string(APPEND calls "  if (name == \"${name}\") return run(${scope}::main, argc - 1, argv + 1);\n")
  endif()
endforeach()
list(REMOVE_DUPLICATES headers)
list(JOIN headers "" headers)

file(WRITE "${OUTPUT}" "${headers}${scoped}${global}")
if(DISPATCH)
  file(APPEND "${OUTPUT}" "
#include <string_view>

static int run(int (*program)(), int /*argc*/, char** /*argv*/) { return program(); }
[[maybe_unused]] static int run(int (*program)(int, char**), int argc, char** argv) {
  return program(argc, argv);
}

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : \"\";
${calls}  return 2;
}
")
endif()
