# The generator turns table/ into C++, and into lists that other sources include.

add_executable(contract_generator
  generator/interpret.cpp generator/main.cpp generator/read.cpp generator/write_lists.cpp
  generator/write_records.cpp signature.cpp)
tensan_uninstrumented_target(contract_generator)
target_compile_options(contract_generator PRIVATE -O0)

set(generated_root "${PROJECT_BINARY_DIR}/generated")
set(generated "${generated_root}/tensan/contracts")
file(MAKE_DIRECTORY "${generated}")
set(headers "${CMAKE_CURRENT_SOURCE_DIR}/generator/prototype_headers.h")
add_custom_command(OUTPUT "${generated}/declarations.ii"
  COMMAND "${CMAKE_CXX_COMPILER}" -x c++ -E -P "-I${TENSAN_openblas_INCLUDE_DIR}"
    "-I${TENSAN_lapacke_INCLUDE_DIR}" -w "${headers}" -o "${generated}/declarations.ii"
  DEPENDS "${headers}" VERBATIM)

file(GLOB table CONFIGURE_DEPENDS table/*.contracts)
list(REMOVE_ITEM table "${CMAKE_CURRENT_SOURCE_DIR}/table/usual.contracts")
list(PREPEND table "${CMAKE_CURRENT_SOURCE_DIR}/table/usual.contracts")
set(outputs records.cpp entry_points.def families.def prototypes.def samples.def)
list(TRANSFORM outputs PREPEND "${generated}/")
add_custom_command(OUTPUT ${outputs}
  COMMAND contract_generator "${generated}" "${generated}/declarations.ii" ${table}
  DEPENDS contract_generator "${generated}/declarations.ii" ${table} VERBATIM)
add_custom_target(generated_contracts DEPENDS ${outputs})

# It is data and arithmetic, and the library that `tensan run` injects shares it.
add_library(tensan_internal_contract_records STATIC "${generated}/records.cpp" generator/prototypes.cpp)
tensan_uninstrumented_target(tensan_internal_contract_records)
add_dependencies(tensan_internal_contract_records generated_contracts)
target_include_directories(tensan_internal_contract_records PUBLIC "$<BUILD_INTERFACE:${generated_root}>")
target_include_directories(tensan_internal_contract_records SYSTEM PRIVATE
  "${TENSAN_openblas_INCLUDE_DIR}" "${TENSAN_lapacke_INCLUDE_DIR}")
set_source_files_properties("${generated}/records.cpp" PROPERTIES COMPILE_OPTIONS "-O2;-g0;-Wno-shadow")
set_target_properties(tensan_internal_contract_records PROPERTIES
  EXPORT_NAME internal_contract_records UNITY_BUILD OFF)
set_property(GLOBAL APPEND PROPERTY TENSAN_EXPORTED_TARGETS tensan_internal_contract_records)

tensan_add_library(internal_contracts
  SOURCES call.cpp contract.cpp description.cpp footprint.cpp inspection.cpp signature.cpp)
target_link_libraries(tensan_internal_contracts PUBLIC tensan_internal_contract_records tensan_diag)
