tensan_add_shared_sources(diag
  error.cpp options.cpp report.cpp stack_trace.cpp task_context.cpp
  crash/cause.cpp crash/crash_report.cpp crash/fatal_signals.cpp crash/handler.cpp
  crash/interrupt.cpp crash/last_words.cpp crash/signal_stack.cpp crash/step_timer.cpp
  crash/thread_stacks.cpp crash/tsan_entry.cpp
  files/text_file.cpp
  output/finding_memory.cpp output/output.cpp output/suppressions.cpp
  symbols/addr2line.cpp
  unwind/folded_stack.cpp)
tensan_add_shared_sources(libgcc_unwinder unwind/libgcc.cpp)
tensan_add_shared_sources(addr2line_lookup lookup_by_addr2line.cpp)

tensan_add_library(diag
  HEADERS crash_handler.h error.h options.def options.h stack_trace.h
  SOURCES files/atomic_file.cpp fuzzing.cpp unwind/unwinder_gate.cpp)
tensan_compile_sources(tensan_diag base sys base_for_libraries findings diag)
set_source_files_properties(../base/sys.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(tensan_diag PROPERTIES UNITY_BUILD_BATCH_SIZE 32)
target_link_libraries(tensan_diag PUBLIC tensan_sanitize PRIVATE Threads::Threads)

if(TENSAN_WHEEL)
  tensan_compile_sources(tensan_diag addr2line_lookup)
else()
  target_sources(tensan_diag PRIVATE symbols/cached_symbols.cpp symbols/libdw.cpp)
  target_link_libraries(tensan_diag PRIVATE tensan::dep::dw)
endif()

if(TENSAN_USE_LIBUNWIND)
  target_sources(tensan_diag PRIVATE unwind/libunwind.cpp)
  # libunwind also defines the _Unwind_* functions behind C++ exceptions. Its versions are thirty
  # times slower and crash in pthread_exit, so libgcc_s has to come first.
  target_link_libraries(tensan_diag PRIVATE gcc_s tensan::dep::unwind)
else()
  tensan_compile_sources(tensan_diag libgcc_unwinder)
endif()
