function(add_plugin name)
  add_library(${name} MODULE plugin.cpp)
  target_link_libraries(${name} PRIVATE cudasafe::cudasafe cudasafe_warnings)
  # A unique symbol would keep the library loaded by itself.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
endfunction()

add_plugin(plugin)
set_target_properties(plugin PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_plugin(plugin_of_other_version)
set(version_header "${PROJECT_SOURCE_DIR}/include/cudasafe/core/version.hpp")
file(READ "${version_header}" text)
string(REGEX REPLACE "(define CUDASAFE_VERSION_MAJOR) [0-9]+" "\\1 99" text "${text}")
file(CONFIGURE OUTPUT other_version/cudasafe/core/version.hpp CONTENT "@text@" @ONLY)
target_include_directories(plugin_of_other_version BEFORE PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/other_version")

add_library(with_plugins INTERFACE)
add_dependencies(with_plugins plugin plugin_of_other_version)
target_compile_definitions(with_plugins INTERFACE "PLUGIN=\"$<TARGET_FILE:plugin>\""
  "PLUGIN_OF_OTHER_VERSION=\"$<TARGET_FILE:plugin_of_other_version>\"")

add_library(other_gpu OBJECT other_gpu.cu)
add_library(older_ptx OBJECT older_ptx.cu)
foreach(target other_gpu older_ptx)
  target_link_libraries(${target} PRIVATE cudasafe::cudasafe cudasafe_warnings test_support)
endforeach()
target_compile_definitions(other_gpu PRIVATE CUDASAFE_CHECKED=0)
set_target_properties(other_gpu PROPERTIES CUDA_ARCHITECTURES 75-real)
set_target_properties(older_ptx PROPERTIES CUDA_ARCHITECTURES 75-virtual)

# An archive is linked after the objects, so the other GPU's inline functions are the ones kept.
add_library(sharing_cases STATIC sharing_test.cu)
target_link_libraries(sharing_cases PRIVATE cudasafe::cudasafe cudasafe_warnings test_support with_plugins)
set_target_properties(sharing_cases PROPERTIES CUDA_ARCHITECTURES "${CUDASAFE_HOPPER_ARCHITECTURES}")
# One module has no code for this GPU, so giving it the address of the fault record is an API error.
add_gpu_suite(sharing HOPPER ALONE $<TARGET_OBJECTS:other_gpu> $<TARGET_OBJECTS:older_ptx>
  LINK "$<LINK_LIBRARY:WHOLE_ARCHIVE,sharing_cases>" SANITIZER_FLAGS --report-api-errors no)
set_target_properties(sharing_test PROPERTIES ENABLE_EXPORTS ON LINKER_LANGUAGE CXX)
