// Intercepts longjmp, by which an error handler or a callback may leave a BLAS call, and a signal
// handler may leave a fault or abort(). If the jump in fact stays inside the BLAS call, the only
// cost is that the rest of that call is not watched.

#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/runtime/launcher.h"
#include "tensan/checker/interpose/runtime/unsafe_handler.h"
#include "tensan/checker/interpose/signals/faults.h"

// Each is defined under another C++ name, since <setjmp.h> may redirect the real names.
#define TENSAN_JUMP(function)                                                                 \
  TENSAN_EXPORT void tensan_##function(void* place, int value) asm(#function);                \
  void tensan_##function(void* place, int value) {                                            \
    using namespace tensan::checker;                                                          \
    abandon_blas_call();                                                                      \
    block_faults_for_real();                                                                  \
    handled_fault = {};                                                                       \
    hold_reports(false);                                                                      \
    reinterpret_cast<void (*)(void*, int)>(next_definition(place_in_next(#function)))(place,  \
                                                                                      value); \
  }

TENSAN_JUMP(longjmp)
TENSAN_JUMP(_longjmp)
TENSAN_JUMP(siglongjmp)
TENSAN_JUMP(__longjmp_chk)
