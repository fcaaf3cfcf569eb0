#include "../scale.h"

#if !defined(shared_EXPORTS) && !defined(__clang_analyzer__)
#error "a flag was lost"
#endif

float in_shared(const unsigned char* key) { return key[1] == 2 ? in_objects(key) : 0; }
