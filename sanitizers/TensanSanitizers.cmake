# tensan_sanitize_target(<target> <sanitizer>...)
#
# Builds a target of your own with some of address, undefined and thread, as tensan's presets do.
# It gets the flags, and so does whatever links it. A program also gets the options and suppressions
# in this folder, compiled in, so they hold however it is started; and under Clang's TSan, Archer.
# The target need not link tensan.

include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/TensanProject.cmake")

# <tensan/task_audit.h>, which needs no library.
if(NOT TARGET tensan::task_audit)
  add_library(tensan::task_audit INTERFACE IMPORTED GLOBAL)
  set_target_properties(tensan::task_audit PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_17
    INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/include")
endif()

# Adds the static library that has the defaults.
function(tensan_add_sanitizer_defaults target)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  foreach(file common.options asan.options tsan.options ubsan.options tsan.supp)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${here}/${file}")
    file(READ "${here}/${file}" text)
    string(MAKE_C_IDENTIFIER ${file} variable)
    string(REGEX REPLACE "#[^\n]*" "" ${variable} "${text}")
  endforeach()
  configure_file("${here}/defaults.cpp.in" ${target}.cpp @ONLY)
  add_library(${target} STATIC "${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp")
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
endfunction()

# Archer tells TSan how OpenMP synchronises. libomp does not load it by itself on Debian, and
# without it every correct parallel region is reported. Sets `out_found`.
function(tensan_add_archer library out_found)
  file(REAL_PATH "${CMAKE_CXX_COMPILER}" compiler)
  cmake_path(GET compiler PARENT_PATH compiler_dir)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    find_library(TENSAN_ARCHER_LIBRARY libarcher_static.a
      HINTS "${compiler_dir}/../lib" PATH_SUFFIXES ${CMAKE_LIBRARY_ARCHITECTURE})
  endif()
  set(${out_found} "${TENSAN_ARCHER_LIBRARY}" PARENT_SCOPE)
  if(NOT TENSAN_ARCHER_LIBRARY)
    return()
  endif()

  # Two of its calls are sent through archer_environment.cpp, which says why. It is
  # fetched by a name of our own, since libomp has an ompt_start_tool too and may be linked first.
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${library}_archer.o")
  add_custom_command(OUTPUT "${object}"
    COMMAND "${CMAKE_LINKER}" --relocatable --whole-archive "${TENSAN_ARCHER_LIBRARY}" -o "${object}"
    COMMAND "${CMAKE_OBJCOPY}" --redefine-sym getenv=tensan_archer_getenv
      --redefine-sym pthread_mutex_unlock=tensan_archer_unlock
      --add-symbol tensan_archer=.text:0,global "${object}"
    DEPENDS "${TENSAN_ARCHER_LIBRARY}" VERBATIM)
  target_sources(${library} PRIVATE "${object}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/archer_environment.cpp")
  target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

# Makes the interface library `target` pass on the sanitizers, and adds <target>_defaults for it.
function(tensan_pass_on_sanitizers target)
  list(TRANSFORM ARGN PREPEND -fsanitize= OUTPUT_VARIABLE checks)
  target_compile_options(${target} INTERFACE ${checks}
    -fno-sanitize-recover=all -fno-omit-frame-pointer -fno-optimize-sibling-calls)
  target_link_options(${target} INTERFACE ${checks})
  tensan_add_sanitizer_defaults(${target}_defaults)
  target_link_libraries(${target} INTERFACE ${target}_defaults)

  # The runtimes have weak hooks of their own, so the linker has to be told to fetch ours. A program
  # that defines the hooks itself sets the target property TENSAN_OWN_SANITIZER_OPTIONS.
  set(is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
  set(wants_defaults "$<NOT:$<BOOL:$<TARGET_PROPERTY:TENSAN_OWN_SANITIZER_OPTIONS>>>")
  target_link_options(${target} INTERFACE
    "$<$<AND:${is_program},${wants_defaults}>:LINKER:--undefined=tensan_sanitizer_defaults>")
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # GCC's runtimes are shared libraries, which see only what the program exports.
    target_link_options(${target} INTERFACE "$<${is_program}:LINKER:--export-dynamic-symbol=__*san_default_*>")
  endif()

  if("thread" IN_LIST ARGN)
    tensan_add_archer(${target}_defaults has_archer)
  else()
    set(has_archer FALSE)
  endif()
  if(has_archer)
    target_link_options(${target} INTERFACE
      "$<${is_program}:LINKER:--undefined=tensan_archer>"
      "$<${is_program}:LINKER:--export-dynamic-symbol=ompt_start_tool>")
  endif()
endfunction()

function(tensan_sanitize_target target)
  set(sanitizers ${ARGN})
  list(REMOVE_DUPLICATES sanitizers)
  list(SORT sanitizers)
  if(NOT TARGET "${target}" OR NOT "${sanitizers}" MATCHES "^((address|thread)(;undefined)?|undefined)$")
    message(FATAL_ERROR "usage: tensan_sanitize_target(<target> <sanitizer>...), with address or "
      "thread, undefined, or both; got '${target}' and '${ARGN}'")
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "tensan_sanitize_target needs C++ among the project's languages")
  endif()

  string(JOIN _ bundle tensan_with ${sanitizers})
  if(NOT TARGET ${bundle})
    add_library(${bundle} INTERFACE)
    tensan_pass_on_sanitizers(${bundle} ${sanitizers})
    if("thread" IN_LIST sanitizers AND NOT TENSAN_ARCHER_LIBRARY)
      message(STATUS "tensan: without Clang and its Archer, TSan gives false reports in OpenMP code")
    endif()
  endif()
  # As properties, since a target must keep to one form of target_link_libraries. The project may
  # export its target, and cannot export the bundle.
  set(bundle "$<BUILD_INTERFACE:${bundle}>")
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${bundle})
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "INTERFACE_LIBRARY")
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${bundle})
    tensan_keep_line_tables(${target})
  endif()
endfunction()

# Reports need line tables to show source locations. A -g flag set by the project is kept.
function(tensan_keep_line_tables target)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" config)
  if(NOT " ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${config}}" MATCHES " -g")
    target_compile_options(${target} BEFORE PRIVATE -g)
  endif()
endfunction()
