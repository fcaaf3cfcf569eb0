# tensan_sanitize_project(<sanitizer>...)
#
# Builds every C and C++ target that is defined afterwards with some of address, undefined, thread
# and fuzzer. CTest then runs each test with the options and suppressions in this folder, and under
# TSan with Archer. Call it in the top folder, after project().
#
# TENSAN_SUPPRESSIONS_<tool> names a file of your own, for asan, lsan, tsan or ubsan.
# With TENSAN_PROJECT_HAS_FLAGS, the flags are left to the project.

include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.25)

function(tensan_sanitize_project)
  set(sanitizers ${ARGN})
  list(REMOVE_DUPLICATES sanitizers)
  list(SORT sanitizers)
  if(NOT "${sanitizers};" MATCHES "^(address;)?(fuzzer;)?(thread;)?(undefined;)?$"
      OR "${sanitizers}" MATCHES "address.*thread")
    message(FATAL_ERROR "usage: tensan_sanitize_project(<sanitizer>...), with some of address or "
      "thread, undefined and fuzzer; got '${ARGN}'")
  endif()

  # As options of the folder, they outlast a project's own set(CMAKE_CXX_FLAGS ...).
  if(NOT TENSAN_PROJECT_HAS_FLAGS)
    list(TRANSFORM sanitizers REPLACE fuzzer fuzzer-no-link OUTPUT_VARIABLE checks)
    list(TRANSFORM checks PREPEND -fsanitize=)
    foreach(flag ${checks} -fno-sanitize-recover=all -fno-omit-frame-pointer
        -fno-optimize-sibling-calls -g)
      add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${flag}>")
    endforeach()
    add_link_options(${checks})
    # A C program may load a C++ library, which needs that part of the runtime too.
    foreach(flag -fsanitize-link-c++-runtime -lstdc++)
      add_link_options("$<$<AND:$<LINK_LANG_AND_ID:C,Clang>,$<BOOL:$<CXX_COMPILER_ID>>>:${flag}>")
    endforeach()
    # Clang leaves the runtime out of a shared library.
    add_link_options("$<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:LINKER:-z,undefs>")
    if("fuzzer" IN_LIST sanitizers)
      set(LIB_FUZZING_ENGINE -fsanitize=fuzzer CACHE STRING "Linker arguments that supply libFuzzer")
    endif()
  endif()

  set(folder "${CMAKE_BINARY_DIR}/tensan")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${folder}/environment.cmake")
  # The compilers may not be known until the project has enabled its languages.
  cmake_language(EVAL CODE
    "cmake_language(DEFER CALL tensan_write_test_environment [==[${folder}]==] ${sanitizers})")
endfunction()

# Sets `out` to the settings in some files of this folder, joined by colons.
function(tensan_read_options out)
  set(options "")
  foreach(name IN LISTS ARGN)
    file(STRINGS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name}.options" lines REGEX "^[a-z_]+=")
    list(APPEND options ${lines})
  endforeach()
  list(JOIN options : options)
  set(${out} "${options}" PARENT_SCOPE)
endfunction()

# Sets `out` to the library of Archer, which tells TSan how OpenMP synchronises.
function(tensan_find_shared_archer out)
  set(${out} "" PARENT_SCOPE)
  foreach(language C CXX)
    if(CMAKE_${language}_COMPILER_ID STREQUAL "Clang")
      file(REAL_PATH "${CMAKE_${language}_COMPILER}" compiler)
      cmake_path(GET compiler PARENT_PATH folder)
      file(GLOB found "${folder}/../lib/libarcher.so" "${folder}/../lib/*/libarcher.so")
      list(POP_FRONT found first)
      set(${out} "${first}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Writes `environment`, which has NAME=VALUE lines, and a script that sets the same for CTest.
function(tensan_write_test_environment folder)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  tensan_read_options(ASAN_OPTIONS common asan)
  tensan_read_options(TSAN_OPTIONS common tsan)
  tensan_read_options(UBSAN_OPTIONS common ubsan)
  # The strict check also reports a use of a global that did happen to be initialised.
  string(APPEND ASAN_OPTIONS :strict_init_order=0)
  # TSan can go on after a report, so one fault need not hide the next. The status is still 66.
  string(APPEND TSAN_OPTIONS :halt_on_error=0)
  set(LSAN_OPTIONS "")
  set(names ASAN_OPTIONS LSAN_OPTIONS TSAN_OPTIONS UBSAN_OPTIONS)

  foreach(tool asan lsan tsan ubsan)
    set(files ${TENSAN_SUPPRESSIONS_${tool}})
    if(tool STREQUAL "tsan")
      list(APPEND files "${here}/tsan.supp")
    endif()
    file(WRITE "${folder}/${tool}.supp" "")
    foreach(file IN LISTS files)
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
      file(STRINGS "${file}" lines ENCODING UTF-8)
      list(JOIN lines "\n" lines)
      file(APPEND "${folder}/${tool}.supp" "${lines}\n")
    endforeach()
    if(files)
      string(TOUPPER ${tool} name)
      string(APPEND ${name}_OPTIONS ":suppressions=\"${folder}/${tool}.supp\"")
    endif()
  endforeach()

  if("thread" IN_LIST ARGN)
    set(OPENBLAS_NUM_THREADS 1)  # TSan cannot see how OpenBLAS's threads synchronise.
    list(APPEND names OPENBLAS_NUM_THREADS)
    tensan_find_shared_archer(OMP_TOOL_LIBRARIES)
    if(OMP_TOOL_LIBRARIES)
      list(APPEND names OMP_TOOL_LIBRARIES)
      # Archer looks for these words, and otherwise gives harmful advice: archer_environment.cpp
      # says why. To TSan they are only part of a prefix that no path has.
      string(APPEND TSAN_OPTIONS ":strip_path_prefix=\" ignore_noninstrumented_modules=1 \"")
    else()
      set(OMP_THREAD_LIMIT 1)
      list(APPEND names OMP_THREAD_LIMIT)
      message(NOTICE "tensan: without Clang and its Archer, TSan cannot check OpenMP. So the tests "
        "get one OpenMP thread, and races in OpenMP code are not found")
    endif()
  endif()

  set(lines "")
  set(script "")
  foreach(name IN LISTS names)
    string(APPEND lines "${name}=${${name}}\n")
    string(APPEND script "set(tensan_value [==[${${name}}]==])\n")
    if(name MATCHES "_OPTIONS$")  # The user's own come later, and so win.
      string(APPEND script "set(tensan_value \"\${tensan_value}:\$ENV{${name}}\")\n")
    endif()
    string(APPEND script "set(ENV{${name}} \"\${tensan_value}\")\n")
  endforeach()
  file(WRITE "${folder}/environment" "${lines}")
  file(WRITE "${folder}/environment.cmake" "${script}")
endfunction()

cmake_policy(POP)
