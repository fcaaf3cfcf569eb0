# Picks a Clang for the presets, whatever its version suffix. -DCMAKE_CXX_COMPILER overrides it.

include("${CMAKE_CURRENT_LIST_DIR}/../sanitizers/TensanClang.cmake")

# Another project that includes our presets file gets the sanitizers that a preset's name promises.
if(TENSAN_SANITIZERS AND NOT EXISTS "${CMAKE_SOURCE_DIR}/sanitizers/TensanSanitizers.cmake")
  set(TENSAN_PROJECT_SANITIZERS ${TENSAN_SANITIZERS})
  list(REMOVE_ITEM TENSAN_PROJECT_SANITIZERS integer)  # It reports code that is correct.
  include("${CMAKE_CURRENT_LIST_DIR}/../sanitizers/Toolchain.cmake")
endif()

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_CXX_COMPILER)
if(NOT CMAKE_CXX_COMPILER)
  tensan_find_clang(tensan_clang tensan_rejected)
  if(NOT tensan_clang)
    message(FATAL_ERROR
      "This preset needs Clang ${TENSAN_OLDEST_CLANG} or later with compiler-rt and libomp, and "
      "PATH has none.${tensan_rejected}\nRun ci/setup, or on Debian:\n"
      "  apt-get install clang-19 libclang-rt-19-dev libomp-19-dev llvm-19 lld-19")
  endif()
  set(CMAKE_CXX_COMPILER "${tensan_clang}" CACHE FILEPATH "C++ compiler")
  file(REAL_PATH "${tensan_clang}" tensan_clang)
  cmake_path(REPLACE_FILENAME tensan_clang ld.lld OUTPUT_VARIABLE tensan_lld)
  if(EXISTS "${tensan_lld}")
    string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -fuse-ld=lld")
  endif()
endif()
