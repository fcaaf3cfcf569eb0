// A library that brings openmp.c's runtime with it.
void start_worker(int at_level);

void compute(void) { start_worker(1); }
