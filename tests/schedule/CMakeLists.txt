set(wrappers stand_ins.cpp wrappers.cpp)
tensan_add_suite(schedule
  SOURCES explore.cpp scheduler.cpp ${wrappers}
    engine_test.cpp fork_test.cpp hold_back_test.cpp scheduler_test.cpp stop_test.cpp sync_test.cpp
    watchdog_test.cpp workers_test.cpp
  LIBRARIES tensan_fuzz_harnesses tensan_test_engines OpenMP::OpenMP_CXX)

foreach(source IN LISTS wrappers)
  file(STRINGS ${source} wrapped REGEX "^WRAP\\(")
  list(TRANSFORM wrapped REPLACE "^WRAP\\(([A-Za-z0-9_]+),.*" "LINKER:--wrap=\\1")
  list(FILTER wrapped INCLUDE REGEX "^LINKER:")
  target_link_options(schedule_test PRIVATE ${wrapped})
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wrappers})
set_source_files_properties(${wrappers} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
