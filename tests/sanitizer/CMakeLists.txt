# The sanitizer is on for a whole process, so these have a program of their own.
add_gpu_program(sanitizer_test unsanitized.cu)
cudasafe_join(sanitizer_test reports_test.cu correct_kernels_test.cu)
target_compile_definitions(sanitizer_test PRIVATE CUDASAFE_SANITIZE=1)
add_test(NAME gpu.sanitizer COMMAND sanitizer_test)
set_tests_properties(gpu.sanitizer PROPERTIES ${gpu_properties} ${at_least_one_case})
