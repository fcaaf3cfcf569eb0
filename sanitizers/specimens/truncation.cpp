// A counter is too narrow for what it counts.

#include <cstdint>

#include "sanitizers/specimens/specimen.h"

namespace {

template <class Counter>
void count_to(int limit) {
  Counter counter = 0;
  for (int i = 0; i < limit; ++i) opaque(++counter);
}

}  // namespace

void run_specimen(bool faulty) { (faulty ? count_to<uint8_t> : count_to<int>)(opaque(300)); }
