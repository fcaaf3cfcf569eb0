# These link tensan::diag alone. They are optimised because they unwind their own code.

tensan_require_package(nlohmann_json nlohmann-json3-dev)

foreach(plugin plugin stripped_plugin)
  add_library(${plugin} MODULE plugin.cpp)
  set_target_properties(${plugin} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_compile_options(${plugin} PRIVATE -g)
endforeach()
target_link_options(stripped_plugin PRIVATE -s)

add_library(diag_harness STATIC harness.cpp)
tensan_own_target(diag_harness)
tensan_favour_build_time(diag_harness)
target_link_libraries(diag_harness PUBLIC tensan_test_support fmt::fmt)

# The part of the diag suite that gains nothing from being optimised.
add_library(diag_cases OBJECT cause_test.cpp crash_context_test.cpp error_test.cpp
  fatal_signals_test.cpp interrupt_test.cpp last_words_test.cpp output_test.cpp report_test.cpp
  signal_stack_test.cpp step_timer_test.cpp thread_listing_test.cpp)
tensan_own_target(diag_cases)
tensan_favour_build_time(diag_cases)
target_link_libraries(diag_cases PUBLIC diag_harness)
target_compile_definitions(diag_cases PRIVATE "PLUGIN=\"$<TARGET_FILE:plugin>\"")

tensan_add_suite(diag OPTIMISED
  SOURCES crash_test.cpp finding_test.cpp folded_stack_test.cpp hostile_crash_test.cpp
    options_test.cpp stack_trace_test.cpp suppressions_test.cpp thread_stacks_test.cpp
  LIBRARIES diag_cases nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_dependencies(diag_test plugin stripped_plugin)
if(NOT "thread" IN_LIST TENSAN_SANITIZERS)
  # A copy of the code that only a TSan build has, which calls the test instead of TSan.
  add_library(fake_tsan_entry OBJECT "${PROJECT_SOURCE_DIR}/src/tensan/diag/crash/tsan_entry.cpp")
  tensan_own_target(fake_tsan_entry)
  set_target_properties(fake_tsan_entry PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(fake_tsan_entry PRIVATE tensan_diag)
  target_compile_definitions(fake_tsan_entry PRIVATE __SANITIZE_THREAD__
    make_tsan_usable=make_fake_tsan_usable is_tsan_out_of_frames=is_fake_tsan_out_of_frames
    free_tsan_frames=free_fake_tsan_frames __tsan_func_entry=fake_tsan_func_entry
    __tsan_func_exit=fake_tsan_func_exit __tsan_release=fake_tsan_release)
  target_sources(diag_cases PRIVATE tsan_entry_test.cpp)
  target_link_libraries(diag_test PRIVATE fake_tsan_entry)
endif()
if(TENSAN_USE_LIBUNWIND)
  target_sources(diag_test PRIVATE libunwind_test.cpp)
  target_include_directories(diag_test SYSTEM PRIVATE
    $<TARGET_PROPERTY:tensan::dep::unwind,INTERFACE_INCLUDE_DIRECTORIES>)
endif()
set_source_files_properties(stack_trace_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "PLUGIN=\"$<TARGET_FILE:plugin>\";STRIPPED_PLUGIN=\"$<TARGET_FILE:stripped_plugin>\"")

tensan_add_suite(injection OPTIMISED SOURCES crash_steps_test.cpp injection.cpp injection_test.cpp
  LIBRARIES diag_harness)
target_link_options(injection_test PRIVATE
  LINKER:--wrap=_Znwm,--wrap=dwfl_begin,--wrap=unw_backtrace,--wrap=_Unwind_Backtrace)
target_compile_definitions(injection_test PRIVATE $<$<BOOL:${TENSAN_USE_LIBUNWIND}>:WITH_LIBUNWIND>)
