#include <stdlib.h>

#include "scale.h"

float in_objects(const unsigned char* key) { return key[2] == 3 && getenv("WITH_FAULT") ? 1 : 0; }
