// Puts the check for fork-during-blas just before OpenBLAS's own fork handler.
#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/blas/libraries.h"
#include "tensan/checker/interpose/fork/fork.h"

// Prepare handlers run in reverse order of registration, so registering ours right after OpenBLAS's
// makes it run right before.
int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(), void* module) noexcept {
  using namespace tensan::checker;
  follow_forks();
  const int status = TENSAN_NEXT(__register_atfork)(prepare, parent, child, module);
  if (status == 0 && is_openblas_module(Module(reinterpret_cast<void*>(prepare)))) {
    TENSAN_NEXT(__register_atfork)(before_blas_fork_handler, after_blas_fork_handler,
                                   after_blas_fork_handler, module);
  }
  return status;
}
