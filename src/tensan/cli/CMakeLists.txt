tensan_add_executable(tensan_cli
  SOURCES doctor.cpp doctor/workbench.cpp installation.cpp main.cpp report.cpp
  LIBRARIES tensan_internal_launcher tensan_internal_report CLI11::CLI11)
add_executable(tensan::cli ALIAS tensan_cli)
add_dependencies(tensan_cli tensan_checker)
set_target_properties(tensan_cli PROPERTIES
  OUTPUT_NAME tensan EXPORT_NAME cli INSTALL_RPATH_USE_LINK_PATH ON)
set_property(GLOBAL APPEND PROPERTY TENSAN_EXPORTED_TARGETS tensan_cli)
tensan_favour_build_time(tensan_cli)

file(RELATIVE_PATH libdir "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH libexecdir "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBEXECDIR}")
target_compile_definitions(tensan_cli PRIVATE TENSAN_VERSION="${PROJECT_VERSION}"
  TENSAN_LIBDIR_FROM_BINDIR="${libdir}" TENSAN_LIBEXECDIR_FROM_BINDIR="${libexecdir}")
