include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tensan")

get_property(targets GLOBAL PROPERTY TENSAN_EXPORTED_TARGETS)
install(TARGETS ${targets} EXPORT tensanTargets FILE_SET HEADERS)
install(EXPORT tensanTargets NAMESPACE tensan:: DESTINATION "${package_dir}")

configure_package_config_file(cmake/tensanConfig.cmake.in tensanConfig.cmake
  INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file(tensanConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  cmake/TensanDependencies.cmake
  cmake/TensanFuzzedLibraries.cmake
  cmake/TensanOperatorCheck.cmake
  "${PROJECT_BINARY_DIR}/tensanConfig.cmake"
  "${PROJECT_BINARY_DIR}/tensanConfigVersion.cmake"
  DESTINATION "${package_dir}")
install(DIRECTORY sanitizers DESTINATION "${package_dir}"
  PATTERN specimens EXCLUDE PATTERN CMakeLists.txt EXCLUDE PATTERN *.ignorelist EXCLUDE)

install(DIRECTORY sanitizers/include/tensan TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY examples/own_operator DESTINATION "${CMAKE_INSTALL_DOCDIR}/examples")

include(cmake/PkgConfig.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Package.cmake)
endif()
