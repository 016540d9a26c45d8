# Builds a copy of project/, which calls cudasafe_lint. Inputs: ROOT, SCRATCH, NVCC and GENERATOR.
# Without CLANG_TIDY, it tests what happens when that program cannot be used.
cmake_minimum_required(VERSION 3.25)

# expect(PASS|FAIL <regular expression for the output> <argument of cmake>...)
function(expect wanted pattern)
  execute_process(COMMAND "${CMAKE_COMMAND}" ${ARGN} WORKING_DIRECTORY "${SCRATCH}"
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  set(outcome FAIL)
  if(status EQUAL 0)
    set(outcome PASS)
  endif()
  # CMake wraps its messages.
  string(REGEX REPLACE "[ \n]+" " " words "${output}")
  if(NOT outcome STREQUAL wanted OR NOT words MATCHES "${pattern}")
    message("${output}")
    message(FATAL_ERROR "cmake ${ARGN} should ${wanted}, and print \"${pattern}\"")
  endif()
endfunction()

function(write_header narrow)
  file(READ "${ROOT}/tests/lint/project/include/index_types.hpp" text)
  string(REPLACE "${narrow} = long" "${narrow} = int" text "${text}")
  file(WRITE "${SCRATCH}/my project/include/index_types.hpp" "${text}")
endfunction()

file(REMOVE_RECURSE "${SCRATCH}")
file(COPY "${ROOT}/tests/lint/project/" DESTINATION "${SCRATCH}/my project")
set(configure -S "my project" -B build -G "${GENERATOR}" "-DCUDASAFE_FOLDER=${ROOT}"
  "-DCMAKE_CUDA_COMPILER=${NVCC}" -DCMAKE_CUDA_ARCHITECTURES=75)

if(NOT CLANG_TIDY)
  list(APPEND configure -DLINT=ON "-DCUDASAFE_CLANG_TIDY=${CMAKE_COMMAND}")
  expect(FAIL "cannot lint linted, because .* is not clang-tidy 22" ${configure})
  expect(PASS "linted is not linted, because" ${configure} -DLINT_OPTION=OPTIONAL)
  return()
endif()

# The lint is added to a target that is already built, and wrong.
set(finding ":[0-9]+:[0-9]+: error: cudasafe: this 32-bit product")
write_header(host_index)
expect(PASS "" ${configure})
expect(PASS "" --build build)
expect(PASS "" ${configure} -DLINT=ON "-DCUDASAFE_CLANG_TIDY=${CLANG_TIDY}")
expect(FAIL "host.cpp${finding}" --build build)
expect(FAIL "host.cpp${finding}" --build build)

write_header(neither)
expect(PASS "kernel.cu:[0-9]+:[0-9]+: warning: cudasafe: not linted" --build build)
write_header(kernel_index)
expect(FAIL "kernel.cu${finding}" --build build)
