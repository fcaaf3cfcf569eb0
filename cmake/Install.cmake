include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tensan")

get_property(libraries GLOBAL PROPERTY TENSAN_EXPORTED_TARGETS)
install(TARGETS ${libraries} ${TENSAN_SANITIZER_TARGETS} EXPORT tensanTargets FILE_SET HEADERS)
if(TARGET tensan_cli)
  install(TARGETS tensan_cli)
endif()
install(EXPORT tensanTargets NAMESPACE tensan:: DESTINATION "${package_dir}")

configure_package_config_file(cmake/tensanConfig.cmake.in tensanConfig.cmake
  INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file(tensanConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  cmake/TensanDependencies.cmake
  cmake/TensanOperatorCheck.cmake
  "${PROJECT_BINARY_DIR}/tensanConfig.cmake"
  "${PROJECT_BINARY_DIR}/tensanConfigVersion.cmake"
  DESTINATION "${package_dir}")
