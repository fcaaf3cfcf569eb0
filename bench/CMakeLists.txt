# Each runtime is measured in a process of its own, so that none is disturbed by another's threads.

find_package(PkgConfig REQUIRED)
pkg_search_module(STARPU REQUIRED IMPORTED_TARGET starpu-1.4 starpu-1.3)
find_program(TENSAN_GXX g++ REQUIRED)

tensan_add_executable(tiny_tasks_tensan SOURCES tiny_tasks_tensan.cpp LIBRARIES tensan_engine)
tensan_add_executable(tiny_tasks_libomp SOURCES tiny_tasks_openmp.cpp LIBRARIES OpenMP::OpenMP_CXX)
tensan_add_executable(tiny_tasks_starpu SOURCES tiny_tasks_starpu.cpp LIBRARIES PkgConfig::STARPU)

# Clang cannot call libgomp.
set(libgomp_program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tiny_tasks_libgomp")
add_custom_command(OUTPUT "${libgomp_program}"
  COMMAND "${TENSAN_GXX}" -std=c++20 -O3 -fopenmp tiny_tasks_openmp.cpp -o "${libgomp_program}"
  DEPENDS tiny_tasks_openmp.cpp tiny_tasks.h WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
add_custom_target(peer_libgomp DEPENDS "${libgomp_program}")

tensan_add_executable(engine_bench SOURCES engine_bench.cpp LIBRARIES tensan_tensan)
add_dependencies(engine_bench tiny_tasks_tensan tiny_tasks_libomp tiny_tasks_starpu peer_libgomp)

tensan_add_executable(diag_bench SOURCES diag_bench.cpp
  LIBRARIES tensan_diag gcc_s tensan::dep::unwind tensan::dep::dw)
# backward-cpp finds lines only with these.
target_compile_options(diag_bench PRIVATE -g -gdwarf-aranges)

tensan_import_library(torch_cpu HEADER ATen/Parallel.h PACKAGE libtorch-dev)
tensan_import_library(c10 HEADER c10/core/InferenceMode.h PACKAGE libtorch-dev)
tensan_import_library(glog HEADER glog/logging.h PACKAGE libtorch-dev)
tensan_add_executable(ops_tensan SOURCES ops_tensan.cpp LIBRARIES tensan_tensan)
tensan_add_executable(ops_libtorch SOURCES ops_libtorch.cpp
  LIBRARIES tensan::dep::torch_cpu tensan::dep::c10 tensan::dep::glog)
tensan_add_executable(ops_bench SOURCES ops_bench.cpp)
add_dependencies(ops_bench ops_tensan ops_libtorch)

# GCC builds the workloads, since it is libgomp's regions that the checker sees.
set(workloads "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/run_workloads")
add_custom_command(OUTPUT "${workloads}"
  COMMAND "${TENSAN_GXX}" -std=c++20 -O2 -fopenmp run_workloads.cpp -o "${workloads}" -llapack -lblas
  DEPENDS run_workloads.cpp measure.h WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
add_custom_target(workloads_for_run DEPENDS "${workloads}")
tensan_add_executable(run_bench SOURCES run_bench.cpp)
target_compile_definitions(run_bench PRIVATE "TENSAN_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
add_dependencies(run_bench workloads_for_run tensan_cli)

tensan_add_executable(report_bench SOURCES report_bench.cpp)
add_dependencies(report_bench tensan_cli)
