# Links Archer, which tells TSan how OpenMP synchronises. libomp does not load it by itself on
# Debian, and without it every correct parallel region is reported.

file(REAL_PATH "${CMAKE_CXX_COMPILER}" compiler)
cmake_path(GET compiler PARENT_PATH compiler_dir)
find_library(TENSAN_ARCHER_LIBRARY libarcher_static.a
  HINTS "${compiler_dir}/../lib" PATH_SUFFIXES ${CMAKE_LIBRARY_ARCHITECTURE})
if(NOT TENSAN_ARCHER_LIBRARY)
  message(FATAL_ERROR "The thread sanitizer needs Clang's libarcher_static.a. "
    "On Debian: apt-get install libomp-19-dev")
endif()

# Archer's environment look-ups are sent through archer_environment.cpp, which says why. It is
# fetched by a name of our own, since libomp has an ompt_start_tool too and may be linked first.
set(archer_object "${CMAKE_CURRENT_BINARY_DIR}/archer.o")
add_custom_command(OUTPUT "${archer_object}"
  COMMAND "${CMAKE_LINKER}" --relocatable --whole-archive "${TENSAN_ARCHER_LIBRARY}"
    -o "${archer_object}"
  COMMAND "${CMAKE_OBJCOPY}" --redefine-sym getenv=tensan_archer_getenv
    --add-symbol tensan_archer=.text:0,global "${archer_object}"
  DEPENDS "${TENSAN_ARCHER_LIBRARY}" VERBATIM)
target_sources(tensan_sanitizer_defaults PRIVATE "${archer_object}" archer_environment.cpp)
target_link_libraries(tensan_sanitizer_defaults PRIVATE ${CMAKE_DL_LIBS})
target_link_options(tensan_sanitize INTERFACE
  "$<${is_program}:LINKER:--undefined=tensan_archer>"
  "$<${is_program}:LINKER:--export-dynamic-symbol=ompt_start_tool>")
