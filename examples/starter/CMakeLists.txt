# A complete project. Copy this folder, then:
#   cmake -B build -DCMAKE_PREFIX_PATH=<where cudasafe is installed>
#   cmake --build build && build/starter
cmake_minimum_required(VERSION 3.25)
project(starter LANGUAGES CXX CUDA)

# These two are for clangd, which reads the compile commands but not nvcc's files of options.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CUDA_USE_RESPONSE_FILE_FOR_INCLUDES OFF)

find_package(cudasafe 0.1 REQUIRED)
add_executable(starter main.cu)
target_link_libraries(starter PRIVATE cudasafe::cudasafe)
cudasafe_lint(starter OPTIONAL)  # needs clang-tidy 22
