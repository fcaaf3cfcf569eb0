# Settings for a Python wheel. It holds `tensan` and the checker, and both need only glibc.

set(TENSAN_UP_TO checker)
set(TENSAN_USE_LIBUNWIND OFF)
set(TENSAN_INSTALL OFF)
set(TENSAN_FMT fmt::fmt-header-only)
set(CMAKE_SKIP_INSTALL_RPATH ON)
add_link_options(-static-libstdc++ -static-libgcc LINKER:--as-needed)

find_package(Threads REQUIRED)
tensan_require_package(fmt libfmt-dev)

# `tensan` is the program itself and not a Python script, which would change the signal settings and
# the environment that `tensan run` passes on. pip puts it in bin, beside tensan-python.
set(CMAKE_INSTALL_LIBDIR lib/tensan)
set(CMAKE_INSTALL_LIBEXECDIR bin)
GNUInstallDirs_get_absolute_install_dir(CMAKE_INSTALL_FULL_LIBDIR CMAKE_INSTALL_LIBDIR LIBDIR)
GNUInstallDirs_get_absolute_install_dir(
  CMAKE_INSTALL_FULL_LIBEXECDIR CMAKE_INSTALL_LIBEXECDIR LIBEXECDIR)

function(tensan_install_in_wheel)
  install(TARGETS tensan_cli DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  install(TARGETS tensan_checker DESTINATION "${SKBUILD_DATA_DIR}/${CMAKE_INSTALL_LIBDIR}")
endfunction()
