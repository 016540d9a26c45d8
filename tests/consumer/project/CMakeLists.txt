cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX CUDA)

if(CUDASAFE_URL)
  include(FetchContent)
  FetchContent_Declare(cudasafe GIT_REPOSITORY ${CUDASAFE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(cudasafe)
elseif(CUDASAFE_FOLDER)
  add_subdirectory(${CUDASAFE_FOLDER} cudasafe)
else()
  find_package(cudasafe 99 QUIET)
  if(cudasafe_FOUND)
    message(FATAL_ERROR "the package claims a version that it does not have")
  endif()
  find_package(cudasafe 0.1 REQUIRED)
endif()

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(kernels SHARED doubled.cu sevens.cu)
target_link_libraries(kernels PUBLIC cudasafe::cudasafe)

add_executable(application application.cpp)
target_link_libraries(application PRIVATE kernels)

enable_testing()
cudasafe_add_sanitizer_tests(application COMMAND application TOOLS memcheck racecheck)
