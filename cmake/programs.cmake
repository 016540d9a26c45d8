# How cudasafe's own examples, tests and benchmarks are built.

# Plain `90a` would add a compute_90 pass, which has no wgmma. PTX for 75 serves all other GPUs.
set(CUDASAFE_HOPPER_ARCHITECTURES 90a-real)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75 ${CUDASAFE_HOPPER_ARCHITECTURES})
endif()
if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()
enable_language(CUDA)
include("${CMAKE_CURRENT_LIST_DIR}/optional_libraries.cmake")

add_library(cudasafe_warnings INTERFACE)
set(warnings -Wall -Wextra -Wshadow -Wconversion)
if(CUDASAFE_WERROR)
  list(APPEND warnings -Werror)
  target_compile_options(cudasafe_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()
list(JOIN warnings "," host_warnings)
target_compile_options(cudasafe_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>" "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${host_warnings}>")

# cudasafe_add_program(<target> [HOPPER] <source>...)
function(cudasafe_add_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOPPER" "" "")
  add_executable(${target} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE cudasafe::cudasafe cudasafe_warnings)
  if(arg_HOPPER)
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${CUDASAFE_HOPPER_ARCHITECTURES}")
  endif()
endfunction()

# cudasafe_join(<target> [DISPATCH] <source>...)
# Adds sources to the one file that cmake/join.cmake writes for the target. The first call must come
# from the folder that made the target.
function(cudasafe_join target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "DISPATCH" "" "")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  set_property(TARGET ${target} APPEND PROPERTY JOINED_SOURCES ${arg_UNPARSED_ARGUMENTS})
  get_target_property(started ${target} IS_JOINED)
  if(started)
    return()
  endif()
  set_target_properties(${target} PROPERTIES IS_JOINED ON)
  set(script "${PROJECT_SOURCE_DIR}/cmake/join.cmake")
  set(sources "$<TARGET_PROPERTY:${target},JOINED_SOURCES>")
  add_custom_command(OUTPUT ${target}.cu DEPENDS "${script}" "${sources}" VERBATIM
    COMMAND "${CMAKE_COMMAND}" -DOUTPUT=${target}.cu "-DSOURCES=${sources}" -DDISPATCH=${arg_DISPATCH} -P "${script}")
  target_sources(${target} PRIVATE ${target}.cu)
endfunction()

# The start of a command that runs cmake/refusal.cmake.
set(CUDASAFE_REFUSAL_COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=${CMAKE_CUDA_COMPILER}"
  "-DHOST_COMPILER=${CMAKE_CUDA_HOST_COMPILER}" "-DROOT=${PROJECT_SOURCE_DIR}"
  "-DSCRATCH=${PROJECT_BINARY_DIR}/refusals")
