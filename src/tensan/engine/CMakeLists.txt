tensan_add_library(engine
  HEADERS completion.h engine.h function.h parallel_for.h var.h
  SOURCES
    engine.cpp parallel_for.cpp
    audit/auditor.cpp audit/caller.cpp audit/executors.cpp audit/fault_handler.cpp
    audit/host_pointers.cpp audit/memory_guard.cpp audit/page_table.cpp audit/pending_tasks.cpp
    audit/violation.cpp
    core/core.cpp core/core_fork.cpp core/core_invariants.cpp core/core_wait.cpp core/fork.cpp
    core/watchdog.cpp core/worker_pool.cpp
    tasks/failures.cpp tasks/graph.cpp tasks/intake.cpp tasks/ready_queue.cpp tasks/shuffled_queue.cpp
    tasks/stall_report.cpp tasks/tsan_reports.cpp
    threads/blas_threads.cpp threads/loop.cpp threads/openmp.cpp)
target_compile_options(tensan_engine PRIVATE ${TENSAN_FUZZ_ONLY_BRANCHES})

# The runtime is linked by path: a consumer's compiler may default to the other one.
separate_arguments(openmp_flags NATIVE_COMMAND "${OpenMP_CXX_FLAGS}")
set_source_files_properties(threads/openmp.cpp PROPERTIES COMPILE_OPTIONS "${openmp_flags}")
target_link_libraries(tensan_engine
  PUBLIC tensan_diag
  PRIVATE ${OpenMP_CXX_LIBRARIES} Threads::Threads ${CMAKE_DL_LIBS})
