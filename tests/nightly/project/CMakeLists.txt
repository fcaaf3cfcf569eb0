# A project that has never heard of tensan. With FAULTY, each test but `sound` has a fault.
cmake_minimum_required(VERSION 3.19)
project(sample C)
set(CMAKE_C_FLAGS "-Wall -Werror")  # As many do, it discards the flags that it was given.
find_package(OpenMP REQUIRED)
enable_testing()

add_library(sums SHARED sums.c)
target_link_libraries(sums PUBLIC OpenMP::OpenMP_C blas)
target_link_options(sums PRIVATE ${EXTRA_FLAGS})
target_compile_options(sums PRIVATE ${EXTRA_FLAGS})
if(EXISTS "${PROJECT_SOURCE_DIR}/FAULTY")
  target_compile_definitions(sums PRIVATE FAULTY)
endif()

add_executable(tests tests.c)
target_link_libraries(tests PRIVATE sums)
foreach(name sound overflow "overflow (again)" race shift blas)
  add_test(NAME "${name}" COMMAND tests "${name}")
endforeach()
set_tests_properties(shift PROPERTIES PASS_REGULAR_EXPRESSION started)  # This ignores the status.

if(LIB_FUZZING_ENGINE)
  add_executable(parse_fuzzer EXCLUDE_FROM_ALL fuzzer.c)
  target_link_libraries(parse_fuzzer PRIVATE sums ${LIB_FUZZING_ENGINE})
endif()
