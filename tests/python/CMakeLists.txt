# The Python package, against this build. tests/python/wheel runs the same suites on the wheel.
if(TENSAN_SANITIZERS)
  return()  # The checker is the same in every preset.
endif()

list(TRANSFORM TENSAN_PYTHON_ENVIRONMENT APPEND ":${PROJECT_SOURCE_DIR}/python" AT 1)
tensan_add_python_suites(python MODULE numpy learning sweep)
tensan_add_python_suites(python MODULE xdist plugin)
tensan_add_python_suites(python MODULE ipykernel notebook)
