tensan_add_private_library(launcher
  board_file.cpp closing_line.cpp collector.cpp files.cpp program.cpp run.cpp timeout.cpp
  witness.cpp)
tensan_favour_build_time(tensan_internal_launcher)
