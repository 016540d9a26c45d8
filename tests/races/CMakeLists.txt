cudasafe_add_program(races main.cpp)
cudasafe_join(races global_races.cu handover_races.cu shared_races.cu slot_races.cu stream_races.cu)
target_link_libraries(races PRIVATE test_support)
target_compile_definitions(races PRIVATE CUDASAFE_SANITIZE=1)
add_test(NAME gpu.races COMMAND races)
set_tests_properties(gpu.races PROPERTIES ${gpu_properties})

# The same programs without the sanitizer, for compute-sanitizer to look at: see `compare`.
cudasafe_add_program(races_unsanitized main.cpp)
cudasafe_join(races_unsanitized global_races.cu handover_races.cu shared_races.cu slot_races.cu stream_races.cu)
target_link_libraries(races_unsanitized PRIVATE test_support)
set_target_properties(races_unsanitized PROPERTIES EXCLUDE_FROM_ALL ON)
