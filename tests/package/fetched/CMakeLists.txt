# A project that builds tensan as a part of itself.

cmake_minimum_required(VERSION 3.25)
project(fetched CXX)
enable_testing()

include(FetchContent)
FetchContent_Declare(tensan GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
FetchContent_MakeAvailable(tensan)

set(sources ../../build/consumer)
add_executable(uses_tensan ${sources}/uses_tensan.cpp)
target_link_libraries(uses_tensan PRIVATE tensan::tensan)
add_test(NAME uses_tensan COMMAND uses_tensan)

add_executable(has_faults ${sources}/has_faults.cpp)
target_compile_features(has_faults PRIVATE cxx_std_17)
tensan_sanitize_target(has_faults address undefined)
foreach(sanitizer address undefined)
  add_test(NAME ${sanitizer} COMMAND sh -c "\"$0\" ${sanitizer}; test $? = 66" $<TARGET_FILE:has_faults>)
endforeach()
