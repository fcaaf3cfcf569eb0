# A project that uses only tensan's sanitizer module.

cmake_minimum_required(VERSION 3.25)
project(sanitized CXX)
find_package(tensan REQUIRED COMPONENTS sanitizers)
set(CMAKE_CXX_STANDARD 17)
enable_testing()

set(source ../../build/consumer/has_faults.cpp)
set(expect "${PROJECT_SOURCE_DIR}/../../support/expect")
add_executable(plain ${source})
add_test(NAME plain COMMAND "${expect}" 0 "^$" $<TARGET_FILE:plain> undefined)

# The status is that of the compiled-in options.
foreach(sanitizer address thread undefined)
  add_executable(${sanitizer} ${source})
  tensan_sanitize_target(${sanitizer} ${sanitizer})
  add_test(NAME ${sanitizer}.faulty COMMAND "${expect}" 66 "has_faults.cpp:[0-9]" $<TARGET_FILE:${sanitizer}> ${sanitizer})
  add_test(NAME ${sanitizer}.fixed COMMAND "${expect}" 0 "^$" $<TARGET_FILE:${sanitizer}> none)
endforeach()
