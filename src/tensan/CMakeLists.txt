add_subdirectory(diag)
if("engine" IN_LIST TENSAN_LIBRARIES)
  add_subdirectory(engine)
endif()
if(NOT "tensan" IN_LIST TENSAN_LIBRARIES)
  return()
endif()

tensan_add_library(tensan
  HEADERS
    lapack/gesdd.h lapack/types.h
    ops/call.h ops/detection/detection.h ops/indexing/indexing.h ops/linalg/linalg.h ops/params.h
    ops/record.h ops/registry.h ops/sampler.h
    tensor/dtype.h tensor/float16.h tensor/npy.h tensor/shape.h tensor/tensor.h
    tensor/tensor_view.h tensor/workspace.h
  SOURCES
    contracts/contract.cpp
    tensor/atomic_file.cpp tensor/dtype.cpp tensor/float16.cpp tensor/npy.cpp
    tensor/npy_header.cpp tensor/pool.cpp tensor/shape.cpp tensor/storage.cpp tensor/tensor.cpp
    tensor/tensor_view.cpp tensor/workspace.cpp
    lapack/call.cpp lapack/gesdd.cpp
    ops/call.cpp ops/gradient.cpp ops/operands.cpp ops/params.cpp ops/registry.cpp ops/sampler.cpp
    ops/detection/bipartite_matching.cpp
    ops/indexing/index_copy.cpp
    ops/linalg/svd.cpp ops/linalg/svd_reference.cpp
    check/compare.cpp)
set_target_properties(tensan_tensan PROPERTIES OUTPUT_NAME tensan)
target_link_libraries(tensan_tensan
  PUBLIC tensan_engine
  PRIVATE tensan::dep::lapacke tensan::dep::openblas)

tensan_add_executable(tensan_cli
  SOURCES cli/main.cpp cli/op.cpp cli/ops.cpp
  LIBRARIES tensan_tensan CLI11::CLI11)
tensan_favour_build_time(tensan_cli)
set_target_properties(tensan_cli PROPERTIES OUTPUT_NAME tensan INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_definitions(tensan_cli PRIVATE TENSAN_VERSION="${PROJECT_VERSION}")
