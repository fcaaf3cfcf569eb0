# Sets TENSAN_DETECTORS: what the tests expect this build to catch.
#
# Each preset's detectors are listed here, not derived from its flags. If a preset loses a flag, its
# specimens then fail instead of being silently left out.

set(promise_asan address undefined fences)
set(promise_ubsan undefined integer fences)
set(promise_tsan thread fences)
set(promise_fuzz address undefined fuzzer fences)
set(promise_gcc fences)
set(promise_debug fences)
set(promise_coverage fences)

set(TENSAN_DETECTORS ${TENSAN_SANITIZERS} ${promise_${TENSAN_PRESET}})
if(TENSAN_CHECKED)
  list(APPEND TENSAN_DETECTORS fences)
endif()
