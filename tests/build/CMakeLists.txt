# Tests of the build itself.

tensan_list_missing(missing pkg_config)
tensan_add_optional_test(build.install
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/install_test" "${CMAKE_COMMAND}" "${PROJECT_BINARY_DIR}"
    "${CMAKE_CXX_COMPILER}" "--missing=${missing}")

list(JOIN TENSAN_SANITIZERS , sanitizers)
add_test(NAME build.own_operator
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/own_operator_test" "${CMAKE_COMMAND}" "${PROJECT_BINARY_DIR}"
    "${CMAKE_CXX_COMPILER}" "none,${sanitizers}")

add_test(NAME build.no_clang_says_what_to_install
  COMMAND "${PROJECT_SOURCE_DIR}/tests/support/expect" 1 "apt-get install clang-19"
    "${CMAKE_COMMAND}" -E env PATH=/nonexistent
    "${CMAKE_COMMAND}" -P "${PROJECT_SOURCE_DIR}/cmake/ClangToolchain.cmake")

set(libraries diag engine tensan check internal_contracts internal_launcher internal_report internal_commands)
list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:tensan_\\0>")
add_test(NAME build.system_calls_go_through_one_layer
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/system_calls_test" "${CMAKE_NM}"
    "${PROJECT_SOURCE_DIR}/src/tensan/base/sys.def" ${libraries})
tensan_add_python_suites(build layout mutate optional)

foreach(sanitizer address undefined integer thread fuzzer)
  if(sanitizer IN_LIST TENSAN_DETECTORS AND CMAKE_EXPORT_COMPILE_COMMANDS)
    add_test(NAME build.every_source_has_${sanitizer}
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/instrumented_test"
        "${CMAKE_BINARY_DIR}/compile_commands.json" ${sanitizer})
  endif()
endforeach()

get_directory_property(tests TESTS)
# Discard these tests' coverage profiles. A profile is named after the sizes of its counters, so a
# consumer with no counters of its own would get the name of one of our programs and corrupt it.
set_tests_properties(${tests} PROPERTIES LABELS build)
set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT LLVM_PROFILE_FILE=/dev/null)
set_property(TEST build.optional APPEND PROPERTY ENVIRONMENT "CMAKE=${CMAKE_COMMAND}")
