# tensan run on another processor, under its emulator.

find_program(TENSAN_HOST_PYTHON python3 REQUIRED)
set(blas "${CMAKE_SYSROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-pthread")
set(compiler "${CMAKE_CXX_COMPILER}" "--sysroot=${CMAKE_SYSROOT}" "-L${blas}" "-Wl,-rpath-link,${blas}"
  "-I${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-pthread")
list(JOIN compiler "' '" compiler)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)

# Division by zero does not trap on aarch64.
set(left_out_of_crashes division)
# QEMU has no robust mutexes, and aborts if the child of a threaded process starts a thread.
set(left_out_of_locks_at_fork robust new_thread own_mutex)

foreach(file blas_arguments.c blas_arrays.c cblas_leading_dimension.c crashes.c dgesv_pivots.c
    environment_writes.c fork_during_blas.c gomp_after_fork.c heap_overruns.c lapacke_row_major.c
    locks_at_fork.c
    mutex_held_at_fork.c openmp_entries.c setenv_in_fork_handler.c thrown_from_callback.cpp
    zgesdd_rwork.c)
  cmake_path(GET file STEM name)
  add_test(NAME run.specimen.${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/.."
    COMMAND "${TENSAN_HOST_PYTHON}" -B specimen.py
      "${PROJECT_SOURCE_DIR}/sanitizers/specimens/programs/${file}" ${left_out_of_${name}})
  set_tests_properties(run.specimen.${name} PROPERTIES LABELS "run;specimen;run_specimen" ENVIRONMENT
    "${TENSAN_PYTHON_ENVIRONMENT};TENSAN_EMULATOR='${emulator}';TENSAN_CROSS_CXX='${compiler}'")
endforeach()
