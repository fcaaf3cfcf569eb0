#include "../scale.h"

#if (!defined(FROM_FOLDER) || !defined(FROM_SOURCE)) && !defined(__clang_analyzer__)
#error "a flag was lost"
#endif

float scale(float x, const unsigned char* key) {
  return in_later(x) + (key[0] == 1 ? in_shared(key) : 0);
}
