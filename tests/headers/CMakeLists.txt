file(GLOB_RECURSE headers RELATIVE "${PROJECT_SOURCE_DIR}/include" CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*.hpp")
# .ci/run compiles the headers that need PyTorch.
list(FILTER headers EXCLUDE REGEX "/detail/|/torch[a-z_]*\\.hpp$")
if(NOT TARGET nccl::nccl)
  list(FILTER headers EXCLUDE REGEX "/nccl[./]")
endif()
if(NOT TARGET fmt::fmt-header-only)
  list(FILTER headers EXCLUDE REGEX "/fmt\\.hpp$")
endif()
if(NOT TARGET dlpack::dlpack)
  list(FILTER headers EXCLUDE REGEX "/dlpack\\.hpp$")
endif()
if(NOT TARGET cutlass::cute)
  list(FILTER headers EXCLUDE REGEX "/cute\\.hpp$")
endif()

# add_headers_alone(<target> <cu or cpp> <header>...)
function(add_headers_alone target extension)
  add_library(${target} OBJECT)
  target_link_libraries(${target} PRIVATE cudasafe::cudasafe cudasafe_warnings $<TARGET_NAME_IF_EXISTS:dlpack::dlpack>
    $<TARGET_NAME_IF_EXISTS:cutlass::cute> $<TARGET_NAME_IF_EXISTS:nccl::nccl>)
  foreach(header IN LISTS ARGN)
    file(CONFIGURE OUTPUT ${header}.${extension} CONTENT "#include <${header}>\n")
    target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${header}.${extension}")
  endforeach()
endfunction()

# Every public header compiles alone with nvcc. That is slow, so only .ci/release builds it. The
# device pass reads host code too, so it finds a missing include without the other passes.
add_headers_alone(headers_alone cu ${headers})
set_target_properties(headers_alone PROPERTIES EXCLUDE_FROM_ALL ON CUDA_PTX_COMPILATION ON
  CUDA_ARCHITECTURES 75-virtual)

# A module's header also compiles alone as plain C++, unless it is all device code.
list(FILTER headers INCLUDE REGEX "^cudasafe/([a-z_]+|interop/cccl|interop/dlpack)\\.hpp$")
list(FILTER headers EXCLUDE REGEX "/(heap|kernel|wgmma)\\.hpp$")
add_headers_alone(modules_in_plain_cpp cpp ${headers})

# Linking those with a CUDA file that includes everything finds definitions that are not inline.
add_library(headers_together SHARED together.cu)
set_target_properties(modules_in_plain_cpp PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(headers_together PRIVATE modules_in_plain_cpp cudasafe::cudasafe cudasafe_warnings $<TARGET_NAME_IF_EXISTS:dlpack::dlpack>)
set_target_properties(headers_together PROPERTIES CUDA_ARCHITECTURES 75-real)

add_test(NAME host.layers COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}/include/cudasafe"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake")
set_tests_properties(host.layers PROPERTIES LABELS host)
