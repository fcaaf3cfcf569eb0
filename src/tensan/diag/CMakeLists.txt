tensan_add_library(diag
  HEADERS crash_handler.h error.h options.def options.h stack_trace.h
  SOURCES
    asan.cpp atomic_file.cpp error.cpp finding.cpp fork.cpp fork_gate.cpp fuzzing.cpp options.cpp
    stack_trace.cpp system.cpp task_context.cpp text.cpp text_file.cpp thread.cpp tsan.cpp writer.cpp
    crash/cause.cpp crash/crash_report.cpp crash/fatal_signals.cpp crash/handler.cpp
    crash/interrupt.cpp crash/last_words.cpp crash/signal_stack.cpp crash/step_timer.cpp
    crash/thread_stacks.cpp crash/tsan_entry.cpp
    report/frames.cpp report/json.cpp report/output.cpp report/suppressions.cpp report/text.cpp
    symbols/addr2line.cpp symbols/cached_symbols.cpp symbols/libdw.cpp symbols/module.cpp
    symbols/subprocess.cpp
    unwind/folded_stack.cpp unwind/machine.cpp)
target_link_libraries(tensan_diag PUBLIC tensan_sanitize PRIVATE tensan::dep::dw Threads::Threads)

if(TENSAN_USE_LIBUNWIND)
  target_sources(tensan_diag PRIVATE unwind/libunwind.cpp)
  # libunwind also defines the _Unwind_* functions behind C++ exceptions. Its versions are thirty
  # times slower and crash in pthread_exit, so libgcc_s has to come first.
  target_link_libraries(tensan_diag PRIVATE gcc_s tensan::dep::unwind)
else()
  target_sources(tensan_diag PRIVATE unwind/libgcc.cpp)
endif()
