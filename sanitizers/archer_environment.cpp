// Archer's view of the environment.
//
// Unless TSAN_OPTIONS has ignore_noninstrumented_modules=1, Archer tells every program's user to
// set it. That advice is harmful: the setting hides real races in memcpy, memset and free, and
// tsan.supp already does what it is meant to. Archer reads the variable for this message only.

#include <cstdlib>
#include <cstring>

extern "C" const char* tensan_archer_getenv(const char* name) {
  if (std::strcmp(name, "TSAN_OPTIONS") == 0) return "ignore_noninstrumented_modules=1";
  return std::getenv(name);
}
