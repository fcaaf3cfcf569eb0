find_package(tensan REQUIRED)
find_library(math_library m REQUIRED)
add_library(prebuilt UNKNOWN IMPORTED)
set_target_properties(prebuilt PROPERTIES IMPORTED_LOCATION "${math_library}")

tensan_add_operator_check(scale NO_TESTS SOURCES scale_op.cpp LIBRARIES kernels::scale prebuilt)
