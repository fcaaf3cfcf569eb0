# Each way in which a library can get a flag or a file is used once, and the sources need them all.
find_package(Threads REQUIRED)
add_compile_definitions(FROM_FOLDER)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(headers INTERFACE)
target_include_directories(headers INTERFACE ..)

add_custom_command(OUTPUT generated.c DEPENDS in_objects.c
  COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/in_objects.c" generated.c)
add_library(objects OBJECT "${CMAKE_CURRENT_BINARY_DIR}/generated.c")
target_link_libraries(objects PRIVATE headers)

add_library(shared SHARED "$<$<PLATFORM_ID:Linux>:in_shared.cpp>" $<TARGET_OBJECTS:objects>)
target_link_libraries(shared PUBLIC $<BUILD_INTERFACE:headers>)
target_link_options(shared PRIVATE LINKER:--no-undefined)

add_library(scale STATIC scale.cpp ../scale.h)
add_library(kernels::scale ALIAS scale)
set_source_files_properties(scale.cpp PROPERTIES COMPILE_DEFINITIONS FROM_SOURCE)
target_link_libraries(scale PUBLIC headers PRIVATE shared defined_later Threads::Threads)
