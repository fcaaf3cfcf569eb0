tensan_add_python_suites(report formats grouping logs)

# It builds its own programs, with each compiler and sanitizer.
if(NOT TENSAN_SANITIZERS)
  tensan_add_python_suites(report sanitizers)
endif()
