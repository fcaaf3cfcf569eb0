tensan_add_executable(ssd
  SOURCES ssd/detector.cpp ssd/images.cpp ssd/loader.cpp ssd/main.cpp ssd/precision.cpp
  LIBRARIES tensan::tensan)
tensan_favour_build_time(ssd)

foreach(scheduler threaded naive shuffle audit)
  add_test(NAME example.ssd.${scheduler}
    COMMAND "${PROJECT_SOURCE_DIR}/tests/support/expect" 0
      "^held-out average precision: 0\\.[01][0-9] before.*precision: (0\\.[6-9][0-9]|1\\.00) after training$"
      $<TARGET_FILE:ssd>)
  set_tests_properties(example.ssd.${scheduler} PROPERTIES
    LABELS example ENVIRONMENT TENSAN_OPTIONS=engine=${scheduler})
endforeach()

# own_operator is a project of its own, which tests/build tests against an installed tensan. This
# target is for ci/lint.
add_library(own_operator OBJECT EXCLUDE_FROM_ALL
  own_operator/moving_average.cpp own_operator/moving_average_op.cpp)
target_link_libraries(own_operator PRIVATE tensan::tensan)
tensan_own_target(own_operator)
