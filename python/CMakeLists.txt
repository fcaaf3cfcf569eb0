# Gives a CMake build `tensan sweep` and `tensan kernel`. They run in the python3 that is on PATH.
# pip does not use this file.

set(libexec "${PROJECT_BINARY_DIR}/libexec")
configure_file(tensan-python "${libexec}/tensan-python" COPYONLY)
file(MAKE_DIRECTORY "${libexec}/tensan-package")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/tensan" "${libexec}/tensan-package/tensan" SYMBOLIC)

if(TENSAN_INSTALL)
  install(PROGRAMS tensan-python DESTINATION "${CMAKE_INSTALL_LIBEXECDIR}")
  install(DIRECTORY tensan DESTINATION "${CMAKE_INSTALL_LIBEXECDIR}/tensan-package"
    PATTERN __pycache__ EXCLUDE)
endif()
