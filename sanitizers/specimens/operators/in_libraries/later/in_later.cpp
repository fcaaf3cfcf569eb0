#include "../scale.h"

float in_later(float x) { return 2 * x; }
