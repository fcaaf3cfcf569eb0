tensan_add_library(diag
  HEADERS error.h options.def options.h stack_trace.h
  SOURCES asan.cpp error.cpp finding.cpp fork.cpp fork_gate.cpp options.cpp replay.cpp
    stack_trace.cpp symbolizer.cpp text.cpp tsan.cpp)

# libunwind also defines the _Unwind_* functions behind C++ exceptions. Its versions are thirty
# times slower and crash in pthread_exit, so libgcc_s has to come first.
target_link_libraries(tensan_diag
  PUBLIC tensan_sanitize
  PRIVATE gcc_s tensan::dep::unwind tensan::dep::dw Threads::Threads)
