// Two tasks race inside memset, where too wide a suppression would hide it.

#include "sanitizers/specimens/race.h"

void run_specimen(bool faulty) { clear_twice(faulty); }
