cmake_minimum_required(VERSION 3.25)
project(own_operator CXX)

option(WITH_FAULT "Miscount the kernel's scratch space, as the guide starts out" OFF)
if(WITH_FAULT)
  add_compile_definitions(WITH_FAULT)
endif()

find_package(tensan REQUIRED)
enable_testing()
tensan_add_operator_check(moving_average SOURCES moving_average_op.cpp moving_average.cpp)
