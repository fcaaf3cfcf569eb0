# The first python3 on PATH may not be the one that the system's NumPy was installed for.
function(tensan_has_numpy result python)
  execute_process(COMMAND "${python}" -c "import numpy" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(TENSAN_PYTHON python3 HINTS /usr/bin VALIDATOR tensan_has_numpy)
if(NOT TENSAN_PYTHON)
  message(FATAL_ERROR "The tests need Python with NumPy. On Debian: apt-get install python3-numpy")
endif()

foreach(suite bad_input check files results)
  add_test(NAME cli.${suite} COMMAND "${TENSAN_PYTHON}" -B -m unittest ${suite}_test
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(cli.${suite} PROPERTIES
    LABELS cli ENVIRONMENT "TENSAN=$<TARGET_FILE:tensan_cli>")
endforeach()
