# The manual quotes files that are compiled, messages that are printed, and recorded results.
add_gpu_suite(snippets snippets_test.cu)

if(NOT Python3_FOUND)
  cudasafe_skip_test(host.docs host Python)
  return()
endif()
set(check Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/manual_test.py")
add_test(NAME host.docs COMMAND ${check} Pages)
add_test(NAME host.docs.figures
  COMMAND Python3::Interpreter -B "${PROJECT_SOURCE_DIR}/benchmarks/report.py" --check)
set_tests_properties(host.docs host.docs.figures PROPERTIES LABELS host)

add_test(NAME compile-fail.docs COMMAND ${check} Messages)
set_tests_properties(compile-fail.docs PROPERTIES LABELS compile-fail FIXTURES_REQUIRED refusals
  ENVIRONMENT "REFUSALS=${PROJECT_BINARY_DIR}/refusals;HAS_NCCL=$<TARGET_EXISTS:nccl::nccl>")

# .ci/packages runs the tutorial's other commands, from the wheel.
if(CUDASAFE_INSTALL)
  add_test(NAME gpu.tutorial COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/tutorial_test.py" device)
  set_tests_properties(gpu.tutorial PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 COST 400
    FIXTURES_REQUIRED python_package ENVIRONMENT "PYTHONPATH=${site}")
endif()
