tensan_add_private_library(launcher
  asking.cpp board_file.cpp channels.cpp closing_line.cpp collector.cpp files.cpp journal.cpp
  mappings.cpp process_waits.cpp program.cpp repeats.cpp run.cpp sleep_watch.cpp standoff.cpp
  standoff_watch.cpp witness.cpp)
tensan_favour_build_time(tensan_internal_launcher)
