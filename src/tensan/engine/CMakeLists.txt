tensan_add_library(engine
  HEADERS completion.h engine.h function.h parallel_for.h var.h
  SOURCES
    blas_threads.cpp core.cpp core_fork.cpp core_wait.cpp engine.cpp failures.cpp fork.cpp graph.cpp
    intake.cpp loop.cpp openmp.cpp parallel_for.cpp ready_queue.cpp shuffled_queue.cpp
    stall_report.cpp tsan_reports.cpp watchdog.cpp worker_pool.cpp
    audit/auditor.cpp audit/caller.cpp audit/executors.cpp audit/fault_handler.cpp
    audit/host_pointers.cpp audit/memory_guard.cpp audit/page_table.cpp audit/pending_tasks.cpp
    audit/violation.cpp)

# The runtime is linked by path: a consumer's compiler may default to the other one.
separate_arguments(openmp_flags NATIVE_COMMAND "${OpenMP_CXX_FLAGS}")
set_source_files_properties(openmp.cpp PROPERTIES COMPILE_OPTIONS "${openmp_flags}")
target_link_libraries(tensan_engine
  PUBLIC tensan_diag
  PRIVATE ${OpenMP_CXX_LIBRARIES} Threads::Threads ${CMAKE_DL_LIBS})
