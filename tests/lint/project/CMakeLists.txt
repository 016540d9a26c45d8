cmake_minimum_required(VERSION 3.25)
project(linted LANGUAGES CXX CUDA)

add_subdirectory("${CUDASAFE_FOLDER}" cudasafe)

add_library(linted STATIC kernel.cu)
if(LINT)
  cudasafe_lint(linted ${LINT_OPTION})
endif()

# What the target gains after the call counts too.
target_sources(linted PRIVATE host.cpp)
target_link_libraries(linted PRIVATE cudasafe::cudasafe)
target_include_directories(linted PRIVATE include)
target_compile_definitions(linted PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:KERNEL_NAME=clear>")
target_compile_options(linted PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")
set_target_properties(linted PROPERTIES CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND};-E;env")
