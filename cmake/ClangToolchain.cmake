# Picks a Clang for the presets, whatever its version suffix. -DCMAKE_CXX_COMPILER overrides it.

set(TENSAN_OLDEST_CLANG 18)  # The first whose ASan survives a fork beside other threads.

# Sets `out_version` to the compiler's major version, and `out_problem` to why it will not do.
function(tensan_examine_clang compiler out_version out_problem)
  execute_process(COMMAND "${compiler}" --version OUTPUT_VARIABLE banner ERROR_QUIET)
  execute_process(COMMAND "${compiler}" -print-resource-dir
    OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(version 0)
  if(banner MATCHES "clang version ([0-9]+)")
    set(version "${CMAKE_MATCH_1}")
  endif()
  file(GLOB runtimes "${resources}/lib/*/libclang_rt.asan*")

  set(problem "")
  if(version LESS TENSAN_OLDEST_CLANG)
    set(problem "is version ${version}")
  elseif(NOT runtimes)
    set(problem "lacks the sanitizer runtimes (libclang-rt-${version}-dev)")
  elseif(NOT EXISTS "${resources}/include/omp.h" AND NOT EXISTS /usr/include/omp.h)
    set(problem "lacks OpenMP (libomp-${version}-dev)")
  endif()
  set(${out_version} "${version}" PARENT_SCOPE)
  set(${out_problem} "${problem}" PARENT_SCOPE)
endfunction()

# Sets `out` to the newest suitable Clang on PATH.
function(tensan_find_clang out)
  cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST folders)
  set(best_version 0)
  set(rejected "")
  foreach(folder IN LISTS folders)
    file(GLOB compilers "${folder}/clang++*")
    foreach(compiler IN LISTS compilers)
      tensan_examine_clang("${compiler}" version problem)
      if(problem)
        string(APPEND rejected "\n  ${compiler} ${problem}")
      elseif(version GREATER best_version)
        set(best "${compiler}")
        set(best_version "${version}")
      endif()
    endforeach()
  endforeach()
  if(best_version EQUAL 0)
    message(FATAL_ERROR
      "This preset needs Clang ${TENSAN_OLDEST_CLANG} or later with compiler-rt and libomp, and "
      "PATH has none.${rejected}\nRun ci/setup, or on Debian:\n"
      "  apt-get install clang-19 libclang-rt-19-dev libomp-19-dev llvm-19 lld-19")
  endif()
  set(${out} "${best}" PARENT_SCOPE)
endfunction()

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_CXX_COMPILER)
if(NOT CMAKE_CXX_COMPILER)
  tensan_find_clang(tensan_clang)
  set(CMAKE_CXX_COMPILER "${tensan_clang}" CACHE FILEPATH "C++ compiler")
  file(REAL_PATH "${tensan_clang}" tensan_clang)
  cmake_path(REPLACE_FILENAME tensan_clang ld.lld OUTPUT_VARIABLE tensan_lld)
  if(EXISTS "${tensan_lld}")
    string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -fuse-ld=lld")
  endif()
endif()
