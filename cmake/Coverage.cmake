# With TENSAN_COVERAGE, counts what the tests run, and adds the target coverage_report.

option(TENSAN_COVERAGE "Measure the tests' coverage of src/, with Clang" OFF)
if(NOT TENSAN_COVERAGE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "TENSAN_COVERAGE needs Clang, not ${CMAKE_CXX_COMPILER_ID}")
endif()

# The formats change with LLVM's version, and the tools on PATH may be of another.
file(REAL_PATH "${CMAKE_CXX_COMPILER}" llvm_folder)
cmake_path(GET llvm_folder PARENT_PATH llvm_folder)
string(REGEX MATCH "^[0-9]+" llvm_version "${CMAKE_CXX_COMPILER_VERSION}")
foreach(tool profdata cov)
  find_program(TENSAN_LLVM_${tool} NAMES llvm-${tool}-${llvm_version} llvm-${tool} NAMES_PER_DIR
    PATHS "${llvm_folder}" NO_DEFAULT_PATH)
  if(NOT TENSAN_LLVM_${tool})
    message(FATAL_ERROR "TENSAN_COVERAGE needs llvm-${tool} in ${llvm_folder}. "
      "On Debian: apt-get install llvm-${llvm_version}")
  endif()
endforeach()

# Many tested processes fork, or end in a signal or _exit, so the counters live in a mapped file
# (%c, which needs counter relocation) shared by a program's processes (%m). Updates are atomic:
# most counts are differences of counters, so one lost update could mark unrun code as run. The path
# is compiled in, so that it does not depend on a child's environment or working directory.
set(TENSAN_PROFILES "${PROJECT_BINARY_DIR}/profiles")
add_compile_options("-fprofile-instr-generate=${TENSAN_PROFILES}/%4m%c.profraw" -fcoverage-mapping
  -fprofile-update=atomic "SHELL:-mllvm -runtime-counter-relocation")

# Counts are lost until the runtime's constructor has mapped the file, so its object is linked before
# those with constructors of their own. The rest of the runtime must stay last, for its weak symbols.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" --rtlib=compiler-rt -print-libgcc-file-name
  OUTPUT_VARIABLE builtins OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE libclang_rt.builtins libclang_rt.profile profile_runtime "${builtins}")
execute_process(COMMAND "${CMAKE_AR}" x "${profile_runtime}" InstrProfilingRuntime.cpp.o
  WORKING_DIRECTORY "${PROJECT_BINARY_DIR}" COMMAND_ERROR_IS_FATAL ANY)
add_link_options(-fprofile-instr-generate "${PROJECT_BINARY_DIR}/InstrProfilingRuntime.cpp.o")

# Unlike a fixture, this needs no property on each test, and some are only discovered by CTest.
file(CONFIGURE OUTPUT "${CMAKE_BINARY_DIR}/CTestCustom.cmake" @ONLY CONTENT [=[
set(CTEST_CUSTOM_PRE_TEST
  [["@CMAKE_COMMAND@" -E rm -rf "@TENSAN_PROFILES@"]]
  [["@CMAKE_COMMAND@" -E make_directory "@TENSAN_PROFILES@"]])
]=])

# Appends the programs and shared libraries of a folder, and of those below it, to `binaries`.
function(tensan_list_binaries folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(is_excluded ${target} EXCLUDE_FROM_ALL)
    if(type MATCHES "^(EXECUTABLE|SHARED_LIBRARY)$" AND NOT is_excluded)
      list(APPEND binaries "$<TARGET_FILE:${target}>")
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    tensan_list_binaries("${child}")
  endforeach()
  set(binaries "${binaries}" PARENT_SCOPE)
endfunction()

# llvm-cov cannot read the static libraries, and a source that no program links must still count as
# missed. So all of them go into one module, which is never loaded.
function(tensan_add_coverage_inventory)
  file(CONFIGURE OUTPUT coverage_inventory.cpp CONTENT "")
  add_library(coverage_inventory MODULE "${PROJECT_BINARY_DIR}/coverage_inventory.cpp")
  get_property(targets GLOBAL PROPERTY TENSAN_EXPORTED_TARGETS)
  set(libraries "")
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      list(APPEND libraries "$<TARGET_FILE:${target}>")
    endif()
  endforeach()
  target_link_libraries(coverage_inventory PRIVATE
    -Wl,--allow-multiple-definition,--whole-archive ${libraries} -Wl,--no-whole-archive)
endfunction()

function(tensan_finish_coverage)
  # Whatever links an installed library needs the runtime too.
  target_link_options(tensan_diag INTERFACE -fprofile-instr-generate)

  set(binaries "")
  tensan_list_binaries("${PROJECT_SOURCE_DIR}")
  tensan_add_coverage_inventory()
  list(APPEND binaries "$<TARGET_FILE:coverage_inventory>")
  file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/coverage_binaries.txt" CONTENT "$<JOIN:${binaries},\n>\n")
  add_custom_target(coverage_report
    COMMAND "${CMAKE_COMMAND}" "-DPROFDATA=${TENSAN_LLVM_profdata}" "-DCOV=${TENSAN_LLVM_cov}"
      "-DPROFILES=${TENSAN_PROFILES}" "-DSOURCES=${PROJECT_SOURCE_DIR}/src"
      -DBINARIES=coverage_binaries.txt -P "${PROJECT_SOURCE_DIR}/cmake/CoverageReport.cmake"
    WORKING_DIRECTORY "${PROJECT_BINARY_DIR}" USES_TERMINAL VERBATIM)
endfunction()
cmake_language(DEFER CALL tensan_finish_coverage)
