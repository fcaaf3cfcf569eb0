# A user's project whose kernel is spread over every kind of library. tests/build/own_operator_test
# builds it against an installed tensan.
cmake_minimum_required(VERSION 3.25)
project(in_libraries C CXX)

add_subdirectory(kernels)
add_subdirectory(check)
add_subdirectory(later)

add_executable(other_program other_program.cpp)
target_link_libraries(other_program PRIVATE kernels::scale)
