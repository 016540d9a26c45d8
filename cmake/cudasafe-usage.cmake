# What users of cudasafe::cudasafe get. It depends on their CMake and their toolkit, so an installed
# package works it out again instead of storing it.
function(cudasafe_set_usage target include_dir)
  target_include_directories(${target} INTERFACE "${include_dir}")

  # nvcc finds these by itself, but a plain .cpp file needs them. CUDA 13 moved CCCL into a folder.
  foreach(dir IN LISTS CUDAToolkit_INCLUDE_DIRS)
    target_include_directories(${target} SYSTEM INTERFACE "${dir}")
    if(EXISTS "${dir}/cccl")
      target_include_directories(${target} SYSTEM INTERFACE "${dir}/cccl")
    endif()
  endforeach()

  set(nvcc "$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>")
  target_compile_features(${target} INTERFACE cxx_std_20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    # This CMake does not know that nvcc has C++20.
    target_compile_options(${target} INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
  else()
    target_compile_features(${target} INTERFACE cuda_std_20)
  endif()
  if(CUDASAFE_SANITIZE)
    target_compile_definitions(${target} INTERFACE CUDASAFE_SANITIZE=1)
  endif()
  # for_each takes __device__ lambdas.
  target_compile_options(${target} INTERFACE "$<${nvcc}:--extended-lambda>")

  # The same runtime as the user's target has chosen, static by default.
  set(runtime "$<UPPER_CASE:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>")
  target_link_libraries(${target} INTERFACE
    "$<$<STREQUAL:${runtime},SHARED>:CUDA::cudart>"
    "$<$<OR:$<STREQUAL:${runtime},STATIC>,$<STREQUAL:${runtime},>>:CUDA::cudart_static>")
  # Before glibc 2.34, dlopen and threads are libraries of their own.
  target_link_libraries(${target} INTERFACE ${CMAKE_DL_LIBS} pthread)

  # Lets plug-ins that an executable loads share its bookkeeping.
  target_link_options(${target} INTERFACE "$<HOST_LINK:LINKER:--export-dynamic-symbol=cudasafe_process_v*>")
endfunction()
