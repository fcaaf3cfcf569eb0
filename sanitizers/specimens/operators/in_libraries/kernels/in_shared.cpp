#include "scale.h"

#ifndef shared_EXPORTS
#error "a flag was lost"
#endif

float in_shared(const unsigned char* key) { return key[1] == 2 ? in_objects(key) : 0; }
