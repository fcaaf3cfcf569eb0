// Makes what diag depends on fail. The functions are replaced at link time.
#pragma once

namespace tensan::test {

// Called, and reset, on the next entry to an unwinder, which fails if this returns false.
extern bool (*before_unwinding)();

// Called before libdw reads anything.
extern void (*before_libdw)();

// How many more times operator new succeeds, or a negative number for no limit.
void allow_allocations(int count);

// Whether one has failed since the limit was set.
bool an_allocation_failed();

}  // namespace tensan::test
