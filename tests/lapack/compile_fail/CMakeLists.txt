# zgesdd_rwork.cpp must compile with the right element type, and with no other.
tensan_add_executable(zgesdd_rwork_double SOURCES zgesdd_rwork.cpp LIBRARIES tensan_tensan)
target_compile_definitions(zgesdd_rwork_double PRIVATE RWORK_ELEMENT=double)
add_dependencies(lapack_test zgesdd_rwork_double)  # So that this target builds the whole label.
add_test(NAME lapack.rwork_of_double_compiles COMMAND zgesdd_rwork_double)

foreach(element float int)
  add_test(NAME lapack.rwork_of_${element}_does_not_compile
    COMMAND "${PROJECT_SOURCE_DIR}/tests/support/expect" 1 "no matching function for call to .*gesdd"
      "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only "-I${PROJECT_SOURCE_DIR}/src"
      -DRWORK_ELEMENT=${element} "${CMAKE_CURRENT_SOURCE_DIR}/zgesdd_rwork.cpp")
endforeach()
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS lapack)
