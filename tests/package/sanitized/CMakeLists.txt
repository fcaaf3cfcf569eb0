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

# Exit status 66 shows that the compiled-in options apply.
foreach(sanitizer address thread undefined)
  add_executable(${sanitizer} ${source})
  tensan_sanitize_target(${sanitizer} ${sanitizer})
  add_test(NAME ${sanitizer}.faulty COMMAND "${expect}" 66 "has_faults.cpp:[0-9]" $<TARGET_FILE:${sanitizer}> ${sanitizer})
  add_test(NAME ${sanitizer}.fixed COMMAND "${expect}" 0 "^$" $<TARGET_FILE:${sanitizer}> none)
endforeach()

# A library passes its sanitizers on, and can still be exported.
add_library(library STATIC ${source})
tensan_sanitize_target(library address)
install(TARGETS library EXPORT library)
install(EXPORT library DESTINATION lib)
file(WRITE "${PROJECT_BINARY_DIR}/empty.cpp" "")
add_executable(linked "${PROJECT_BINARY_DIR}/empty.cpp")
target_link_libraries(linked library)
add_test(NAME linked COMMAND "${expect}" 66 "has_faults.cpp:[0-9]" $<TARGET_FILE:linked> address)
