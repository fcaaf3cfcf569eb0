# The generator turns table/ into C++, and into lists that other sources include.

add_executable(contract_generator
  generator/interpret.cpp generator/main.cpp generator/read.cpp generator/write_lists.cpp
  generator/write_records.cpp signature.cpp)
tensan_uninstrumented_target(contract_generator)
target_compile_options(contract_generator PRIVATE -O0)

set(generated_root "${PROJECT_BINARY_DIR}/generated")
set(generated "${generated_root}/tensan/contracts")
file(MAKE_DIRECTORY "${generated}")
file(GLOB table CONFIGURE_DEPENDS table/*.contracts)
list(REMOVE_ITEM table "${CMAKE_CURRENT_SOURCE_DIR}/table/usual.contracts")
list(PREPEND table "${CMAKE_CURRENT_SOURCE_DIR}/table/usual.contracts")
set_property(GLOBAL PROPERTY TENSAN_CONTRACT_TABLE ${table})
set(outputs records.cpp entry_points.def families.def samples.def)
list(TRANSFORM outputs PREPEND "${generated}/")
add_custom_command(OUTPUT ${outputs}
  COMMAND contract_generator "${generated}" ${table}
  DEPENDS contract_generator ${table} VERBATIM)
add_custom_target(generated_contracts DEPENDS ${outputs})

# It is data and arithmetic, and the library that `tensan run` injects shares it.
add_library(tensan_internal_contract_records STATIC "${generated}/records.cpp")
tensan_uninstrumented_target(tensan_internal_contract_records)
add_dependencies(tensan_internal_contract_records generated_contracts)
target_include_directories(tensan_internal_contract_records PUBLIC "$<BUILD_INTERFACE:${generated_root}>")
set_source_files_properties("${generated}/records.cpp" PROPERTIES COMPILE_OPTIONS "-O2;-g0;-Wno-shadow")
set_target_properties(tensan_internal_contract_records PROPERTIES
  EXPORT_NAME internal_contract_records UNITY_BUILD OFF)
set_property(GLOBAL APPEND PROPERTY TENSAN_EXPORTED_TARGETS tensan_internal_contract_records)

tensan_add_shared_sources(contracts
  call.cpp contract.cpp description.cpp footprint.cpp inspection.cpp signature.cpp)
tensan_add_library(internal_contracts)
tensan_compile_sources(tensan_internal_contracts contracts)
target_link_libraries(tensan_internal_contracts PUBLIC tensan_internal_contract_records tensan_diag)
