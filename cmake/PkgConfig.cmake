# Installs tensan-diag.pc, tensan-engine.pc and tensan.pc. The libraries are static, so each lists
# all that it links. Paths are relative to the file, so that the prefix can be moved.

set(folder "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
file(RELATIVE_PATH includes "${folder}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")

function(tensan_install_pkg_config name description needs cflags libs)
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@includes@

Name: @name@
Description: @description@. Needs C++20.
Version: @PROJECT_VERSION@
Requires: @needs@
Cflags: -I${includedir} @cflags@
Libs: -L${libdir} @libs@
]])
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

# The same flags that the target tensan_sanitize gives a program.
set(cflags "")
set(libs "-ltensan_diag")
if(TENSAN_SANITIZERS)
  get_target_property(cflags tensan_sanitize INTERFACE_COMPILE_OPTIONS)
  get_target_property(options tensan_sanitize INTERFACE_LINK_OPTIONS)
  list(TRANSFORM options REPLACE "^.*LINKER:(.*)>$" "-Wl,\\1")
  list(JOIN cflags " " cflags)
  string(JOIN " " libs ${libs} ${options} -ltensan_sanitize_defaults)
endif()
if(TENSAN_COVERAGE)
  string(APPEND libs " -fprofile-instr-generate")
endif()
if(TENSAN_USE_LIBUNWIND)
  string(APPEND libs " -lgcc_s -lunwind")  # src/tensan/diag/CMakeLists.txt says why in this order.
endif()
tensan_install_pkg_config(tensan-diag "Errors, stack traces and a crash handler" ""
  "${cflags}" "${libs} -ldw -lfmt -pthread")

if(TARGET tensan_engine)
  # By path, as the consumer's compiler may prefer another runtime.
  list(GET OpenMP_CXX_LIBRARIES 0 openmp)
  tensan_install_pkg_config(tensan-engine "A dependency engine" "tensan-diag = ${PROJECT_VERSION}"
    "" "-ltensan_engine ${openmp}")
endif()
if(TARGET tensan_tensan)
  tensan_install_pkg_config(tensan "${PROJECT_DESCRIPTION}" "tensan-engine = ${PROJECT_VERSION}" ""
    "-ltensan -ltensan_internal_contracts -ltensan_internal_contract_records -llapacke -lopenblas -lhwy_contrib -lhwy")
endif()
