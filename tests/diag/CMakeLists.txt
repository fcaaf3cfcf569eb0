# These link tensan::diag alone. They are optimised because they unwind their own code.

tensan_require_package(nlohmann_json nlohmann-json3-dev)

foreach(plugin plugin stripped_plugin)
  add_library(${plugin} MODULE plugin.cpp)
  set_target_properties(${plugin} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_compile_options(${plugin} PRIVATE -g)
endforeach()
target_link_options(stripped_plugin PRIVATE -s)

tensan_add_suite(diag OPTIMISED
  SOURCES crash_test.cpp finding_test.cpp folded_stack_test.cpp hostile_crash_test.cpp
    options_test.cpp stack_trace_test.cpp suppressions_test.cpp thread_stacks_test.cpp
  LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_dependencies(diag_test plugin stripped_plugin)
if(TENSAN_USE_LIBUNWIND)
  target_sources(diag_test PRIVATE libunwind_test.cpp)
  target_include_directories(diag_test SYSTEM PRIVATE
    $<TARGET_PROPERTY:tensan::dep::unwind,INTERFACE_INCLUDE_DIRECTORIES>)
endif()
set_source_files_properties(stack_trace_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "PLUGIN=\"$<TARGET_FILE:plugin>\";STRIPPED_PLUGIN=\"$<TARGET_FILE:stripped_plugin>\"")

tensan_add_suite(injection OPTIMISED SOURCES crash_steps_test.cpp injection.cpp injection_test.cpp)
target_link_options(injection_test PRIVATE
  LINKER:--wrap=_Znwm,--wrap=dwfl_begin,--wrap=unw_backtrace,--wrap=_Unwind_Backtrace)
target_compile_definitions(injection_test PRIVATE $<$<BOOL:${TENSAN_USE_LIBUNWIND}>:WITH_LIBUNWIND>)
