add_library(defined_later STATIC in_later.cpp)
target_link_libraries(defined_later PRIVATE headers)
