tensan_add_python_suites(report
  failures files formats grouping logs operators sarif sources stored wrappings)

tensan_add_executable(shared_adapter_check
  SOURCES shared_adapter.cpp LIBRARIES tensan::internal_check_main)
tensan_favour_build_time(shared_adapter_check)
target_include_directories(shared_adapter_check PRIVATE "${PROJECT_SOURCE_DIR}")

# They build their own programs, with each compiler and sanitizer.
if(NOT TENSAN_SANITIZERS)
  tensan_add_python_suites(report sanitizers tools)
endif()
