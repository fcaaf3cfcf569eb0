cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
find_package(tensan REQUIRED)
enable_testing()

foreach(library diag engine tensan)
  add_executable(uses_${library} uses_${library}.cpp)
  target_link_libraries(uses_${library} PRIVATE tensan::${library})
  add_test(NAME ${library} COMMAND uses_${library})
endforeach()

# Every installed header compiles, with nothing from the source tree.
get_target_property(include_dir tensan::tensan HEADER_DIRS)
file(GLOB_RECURSE headers "${include_dir}/*.h")
list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
file(WRITE "${CMAKE_BINARY_DIR}/all_headers.cpp" ${headers})
target_sources(uses_tensan PRIVATE "${CMAKE_BINARY_DIR}/all_headers.cpp")

# A sanitized install instruments its consumer, and brings its default options.
foreach(sanitizer address thread undefined)
  if(sanitizer IN_LIST tensan_SANITIZERS)
    add_test(NAME ${sanitizer} COMMAND sh -c "\"$0\" ${sanitizer}; test $? = 66"
      $<TARGET_FILE:has_faults>)
  endif()
endforeach()
add_executable(has_faults has_faults.cpp)
target_link_libraries(has_faults PRIVATE tensan::diag)
