tensan_add_suite(faults
  SOURCES each_call.cpp library_test.cpp
  LIBRARIES tensan_test_engines tensan_check tensan_internal_launcher)
target_compile_definitions(faults_test PRIVATE "CHECKER_LIBRARY=\"$<TARGET_FILE:tensan_checker>\"")
add_dependencies(faults_test tensan_checker)
