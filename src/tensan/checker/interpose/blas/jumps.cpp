// An error handler or a callback may leave a BLAS call by longjmp. A jump that stays inside one
// only means that the rest of its call is not watched. A handler may leave an abort that way too.

#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/runtime/launcher.h"

// Each has another name here, since <setjmp.h> may redirect the real ones.
#define TENSAN_JUMP(function)                                                                 \
  TENSAN_EXPORT void tensan_##function(void* place, int value) asm(#function);                \
  void tensan_##function(void* place, int value) {                                            \
    using namespace tensan::checker;                                                          \
    abandon_blas_call();                                                                      \
    hold_reports(false);                                                                      \
    reinterpret_cast<void (*)(void*, int)>(next_definition(place_in_next(#function)))(place,  \
                                                                                      value); \
  }

TENSAN_JUMP(longjmp)
TENSAN_JUMP(_longjmp)
TENSAN_JUMP(siglongjmp)
TENSAN_JUMP(__longjmp_chk)
