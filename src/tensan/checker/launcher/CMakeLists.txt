tensan_add_private_library(launcher
  asking.cpp board_file.cpp closing_line.cpp collector.cpp files.cpp journal.cpp program.cpp
  repeats.cpp run.cpp sleep_watch.cpp witness.cpp)
tensan_favour_build_time(tensan_internal_launcher)
