# Sets TENSAN_DETECTORS: what the tests expect this build to catch.
#
# A preset's promise is spelt out here, apart from its flags, so that a preset which loses a flag
# fails its specimens instead of dropping them.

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
