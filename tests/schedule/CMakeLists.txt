tensan_add_suite(schedule
  SOURCES explore.cpp scheduler.cpp wrappers.cpp
    engine_test.cpp fork_test.cpp scheduler_test.cpp
  LIBRARIES tensan_fuzz_harnesses tensan_test_engines OpenMP::OpenMP_CXX)

file(STRINGS wrappers.cpp wrapped REGEX "^WRAP\\(")
list(TRANSFORM wrapped REPLACE "^WRAP\\(([A-Za-z0-9_]+),.*" "LINKER:--wrap=\\1")
list(FILTER wrapped INCLUDE REGEX "^LINKER:")
target_link_options(schedule_test PRIVATE ${wrapped})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrappers.cpp)
set_source_files_properties(wrappers.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
