// Two functions of the C library, as a statically linked Archer is to see them.

#include <pthread.h>

#include <cstdlib>
#include <cstring>

// Unless TSAN_OPTIONS has ignore_noninstrumented_modules=1, Archer tells every program's user to
// set it. That advice is harmful: the setting hides real races in memcpy, memset and free, and
// tsan.supp already does what it is meant to. Archer reads the variable for this message only.
extern "C" const char* tensan_archer_getenv(const char* name) {
  if (std::strcmp(name, "TSAN_OPTIONS") == 0) return "ignore_noninstrumented_modules=1";
  return std::getenv(name);
}

// Archer unlocks by a tail call, which tsan.supp would ignore as libomp's own. This is not one.
extern "C" int tensan_archer_unlock(pthread_mutex_t* mutex) {
  const volatile int result = pthread_mutex_unlock(mutex);
  return result;
}
