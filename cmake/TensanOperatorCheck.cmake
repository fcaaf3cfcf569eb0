# tensan_add_operator_check(<name> SOURCES <file>... [LIBRARIES <target>...] [NO_TESTS])
#
# For the operators that the sources register with TENSAN_REGISTER_OP, adds
#   <name>_check    a program with the options of `tensan check`
#   <name>_fuzzer   a libFuzzer target; with another compiler than Clang it only replays inputs
#   CTest tests     <name>.check.<operator> for each, and <name>.fuzz; unless NO_TESTS
#
# The fuzzer links instrumented copies of those LIBRARIES that this project builds.

include("${CMAKE_CURRENT_LIST_DIR}/TensanFuzzedLibraries.cmake")

# Fails if `target`, or what it links, asks for a sanitizer that tensan was not built with.
function(tensan_match_sanitizers target)
  get_target_property(ours tensan::internal_sanitize TENSAN_SANITIZERS)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" config)
  set(flags "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${config}} ${CMAKE_EXE_LINKER_FLAGS}")
  set(pending ${target})
  set(seen "")
  while(pending)
    list(POP_FRONT pending each)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" each "${each}")
    if(each MATCHES "^-fsanitize=")
      string(APPEND flags " ${each}")
    endif()
    if(NOT TARGET "${each}" OR each MATCHES "^tensan::" OR each IN_LIST seen)
      continue()
    endif()
    list(APPEND seen ${each})
    foreach(property COMPILE_FLAGS COMPILE_OPTIONS LINK_OPTIONS INTERFACE_COMPILE_OPTIONS
        INTERFACE_LINK_OPTIONS)
      get_target_property(value ${each} ${property})
      string(APPEND flags " ${value}")
    endforeach()
    foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
      get_target_property(value ${each} ${property})
      if(value)
        list(APPEND pending ${value})
      endif()
    endforeach()
  endwhile()

  string(REGEX MATCHALL "-fsanitize=[a-z,-]+" options "${flags}")
  foreach(sanitizer address thread undefined)
    if(NOT options MATCHES "[=,]${sanitizer}(,|;|$)" OR sanitizer IN_LIST ours)
      continue()
    endif()
    set(preset asan)
    if(sanitizer STREQUAL "thread")
      set(preset tsan)
    endif()
    if(NOT ours)
      set(ours "no sanitizer")
    endif()
    list(JOIN ours ", " ours)
    message(FATAL_ERROR
      "${target} is built with -fsanitize=${sanitizer}, but this tensan was built with ${ours}. "
      "Its pool and its engine would hide faults from the sanitizer, or cause false reports. "
      "In tensan's source folder, run\n"
      "  cmake --preset ${preset} && cmake --build --preset ${preset}\n"
      "  cmake --install build/${preset} --prefix PREFIX\n"
      "and configure this project afresh with -DCMAKE_PREFIX_PATH=PREFIX.")
  endforeach()
endfunction()

# The operators are known only once the program is built, so CTest asks it.
function(tensan_add_operator_tests name)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${name}_tests")
  file(GENERATE OUTPUT "${script}-$<CONFIG>.cmake" CONTENT "
set(program [==[$<TARGET_FILE:${name}_check>]==])
execute_process(COMMAND \"\${program}\" --list OUTPUT_VARIABLE names RESULT_VARIABLE status ERROR_QUIET)
string(REGEX MATCHALL \"[A-Za-z0-9_]+\" names \"\${names}\")
if(NOT status EQUAL 0)
  add_test(${name}.check \"\${program}\")
endif()
foreach(operator IN LISTS names)
  add_test(${name}.check.\${operator} \"\${program}\" \${operator})
endforeach()
")
  get_property(has_several_configs GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  set(config "${CMAKE_BUILD_TYPE}")
  if(has_several_configs)
    set(config "\${CTEST_CONFIGURATION_TYPE}")
  endif()
  file(WRITE "${script}.cmake" "include(\"${script}-${config}.cmake\")\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${script}.cmake")
endfunction()

function(tensan_add_operator_check name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_TESTS "" "SOURCES;LIBRARIES")
  if(NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "usage: tensan_add_operator_check(<name> SOURCES <file>... [LIBRARIES <target>...] [NO_TESTS])")
  endif()

  add_executable(${name}_check ${arg_SOURCES})
  target_link_libraries(${name}_check PRIVATE ${arg_LIBRARIES} tensan::internal_check_main)
  add_executable(${name}_fuzzer ${arg_SOURCES})
  set(has_engine TRUE)
  if(LIB_FUZZING_ENGINE)
    separate_arguments(engine NATIVE_COMMAND "${LIB_FUZZING_ENGINE}")
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    target_compile_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    cmake_language(EVAL CODE "cmake_language(DEFER CALL tensan_link_copies [[${name}_fuzzer]])")
  else()
    set(engine tensan::internal_replay_main)
    set(has_engine FALSE)
  endif()
  target_link_libraries(${name}_fuzzer PRIVATE ${arg_LIBRARIES} ${engine} tensan::internal_fuzz_target)
  target_link_options(${name}_fuzzer PRIVATE LINKER:--undefined=LLVMFuzzerTestOneInput)

  tensan_keep_line_tables(${name}_check)
  tensan_keep_line_tables(${name}_fuzzer)

  # Deferred, so that it sees flags that are added after this call.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL tensan_match_sanitizers [[${name}_check]])")

  if(NOT arg_NO_TESTS)
    tensan_add_operator_tests(${name})
    if(has_engine AND NOT LIB_FUZZING_ENGINE)
      add_test(NAME ${name}.fuzz COMMAND ${name}_fuzzer -seed=1 -runs=2000 -max_len=128)
    endif()
  endif()
endfunction()
