# tensan-nightly, to which `tensan` hands its commands nightly and fuzz.

find_package(tomlplusplus QUIET)
if(NOT tomlplusplus_FOUND)
  message(STATUS "`tensan nightly` and `tensan fuzz` are left out, since they need toml++. "
    "On Debian: apt-get install libtomlplusplus-dev")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tensan_add_executable(nightly
  SOURCES ${sources} LIBRARIES tensan_internal_report CLI11::CLI11 tomlplusplus::tomlplusplus)
set(libexec "${PROJECT_BINARY_DIR}/libexec")
set_target_properties(nightly PROPERTIES OUTPUT_NAME tensan-nightly RUNTIME_OUTPUT_DIRECTORY "${libexec}"
  INSTALL_RPATH_USE_LINK_PATH ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(nightly PRIVATE -O0)  # It only waits for other programs.

file(RELATIVE_PATH modules
  "${CMAKE_INSTALL_FULL_LIBEXECDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/cmake/tensan/sanitizers")
target_compile_definitions(nightly PRIVATE TENSAN_MODULES_FROM_LIBEXECDIR="${modules}")
file(MAKE_DIRECTORY "${libexec}")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/sanitizers" "${libexec}/tensan-sanitizers" SYMBOLIC)
if(TENSAN_INSTALL)
  install(TARGETS nightly DESTINATION "${CMAKE_INSTALL_LIBEXECDIR}")
endif()
