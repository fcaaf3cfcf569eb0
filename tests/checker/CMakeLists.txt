# The checker's core, built with this preset's sanitizers, which the injected library never has.
add_library(tensan_sanitized_core STATIC)
tensan_own_target(tensan_sanitized_core)
tensan_compile_sources(tensan_sanitized_core checker_core)
target_link_libraries(tensan_sanitized_core PUBLIC tensan_internal_contracts PRIVATE fmt::fmt)
# The unwinder calls a function that only the static libgcc has.
target_link_options(tensan_sanitized_core INTERFACE -static-libgcc)

# The ELF reader has a path for each kind of hash table.
foreach(style gnu sysv)
  add_library(symbols_${style} MODULE symbols.cpp)
  target_link_options(symbols_${style} PRIVATE LINKER:--hash-style=${style},-z,now)
endforeach()

# The unwinder has a path for frames with a frame pointer, and one for those without.
set_source_files_properties(frames_with_pointer.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-omit-frame-pointer" SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(frames_without_pointer.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-fomit-frame-pointer" SKIP_UNITY_BUILD_INCLUSION ON)

if(NOT TENSAN_SANITIZERS)
  set(optimised OPTIMISED)  # With a sanitizer, that takes longer to compile than it saves.
endif()
tensan_add_suite(checker ${optimised}
  SOURCES arena_test.cpp arguments_test.cpp block_map_test.cpp canary_test.cpp elf_test.cpp
    finding_memory_test.cpp frames_with_pointer.cpp frames_without_pointer.cpp
    generated_code_test.cpp glibc_chunk_test.cpp guard_budget_test.cpp guarded_heap_test.cpp
    lock_sites_test.cpp mailbox_test.cpp python_frames_test.cpp quarantine_test.cpp quick_unwinder_test.cpp
    poison_test.cpp recycler_test.cpp requests_test.cpp routine_names_test.cpp stack_store_test.cpp
    stand_in_test.cpp symbol_table_test.cpp threads_test.cpp
  LIBRARIES tensan_sanitized_core ${CMAKE_DL_LIBS})
add_dependencies(checker_test symbols_gnu symbols_sysv)
target_compile_definitions(checker_test PRIVATE
  "GNU_SYMBOLS=\"$<TARGET_FILE:symbols_gnu>\"" "SYSV_SYMBOLS=\"$<TARGET_FILE:symbols_sysv>\"")

# The search of the unwind tables needs nothing else of the injected library.
set(frame_tables "${PROJECT_SOURCE_DIR}/src/tensan/checker/interpose/runtime/frame_tables.cpp")
set_source_files_properties(${frame_tables} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(checker_test PRIVATE frame_tables_test.cpp ${frame_tables})

if(NOT CMAKE_CROSSCOMPILING_EMULATOR)
  target_sources(checker_test PRIVATE kernel_test.cpp)
  tensan_add_suite(launcher
    SOURCES launcher/board_file_test.cpp launcher/closing_line_test.cpp launcher/collector_test.cpp
      launcher/journal_test.cpp launcher/processes_test.cpp launcher/repeats_test.cpp
      launcher/standoff_test.cpp
    LIBRARIES tensan_internal_launcher)
  if(NOT "thread" IN_LIST TENSAN_SANITIZERS)  # TSan gives each process a thread that stays awake.
    target_sources(launcher_test PRIVATE launcher/sleep_watch_test.cpp)
  endif()
endif()
