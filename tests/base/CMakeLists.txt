tensan_add_suite(base
  SOURCES frames_test.cpp locks_test.cpp process_test.cpp sys_test.cpp text_test.cpp)
