tensan_add_library(internal_commands SOURCES check.cpp command_line.cpp op.cpp ops.cpp)
target_link_libraries(tensan_internal_commands
  PUBLIC tensan_check PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>)
tensan_favour_build_time(tensan_internal_commands)

# Users run it through `tensan`, so it is not on their PATH.
tensan_add_executable(tensan_ops SOURCES main.cpp LIBRARIES tensan_internal_commands)
set_target_properties(tensan_ops PROPERTIES OUTPUT_NAME tensan-ops
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec" INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(tensan_cli tensan_ops)
if(TENSAN_INSTALL)
  install(TARGETS tensan_ops DESTINATION "${CMAKE_INSTALL_LIBEXECDIR}")
endif()

# The main() of the programs that tensan_add_operator_check makes.
tensan_add_library(internal_check_main SOURCES check_main.cpp)
target_link_libraries(tensan_internal_check_main PUBLIC tensan_internal_commands)
