cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX CUDA)

find_package(cudasafe 0.1 REQUIRED)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(kernels SHARED kernels.cu)
target_link_libraries(kernels PUBLIC cudasafe::cudasafe)

add_executable(application application.cpp)
target_link_libraries(application PRIVATE kernels)
