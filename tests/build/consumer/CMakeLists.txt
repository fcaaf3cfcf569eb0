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

# The checker, both linked and through the installed launcher.
if(TARGET tensan::checker)
  add_executable(linked_checker short_array.cpp)
  target_link_libraries(linked_checker PRIVATE tensan::checker blas)
  add_executable(short_array short_array.cpp)
  target_link_libraries(short_array PRIVATE blas)
  add_test(NAME linked_checker COMMAND sh -c "\"$0\"; test $? = 66" $<TARGET_FILE:linked_checker>)
  add_test(NAME run COMMAND sh -c "\"$0\" run -- \"$1\"; test $? = 66"
    "${CMAKE_PREFIX_PATH}/bin/tensan" $<TARGET_FILE:short_array>)
endif()
