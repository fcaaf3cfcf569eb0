# Finds a Clang that has what the sanitizers need, whatever its version suffix.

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

# Sets `out` to the newest suitable Clang on PATH, if any, and `out_rejected` to lines about the rest.
function(tensan_find_clang out out_rejected)
  cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST folders)
  set(best "")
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
  set(${out_rejected} "${rejected}" PARENT_SCOPE)
  set(${out} "${best}" PARENT_SCOPE)
endfunction()
