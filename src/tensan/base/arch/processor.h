// What differs between processors: the address space, the calling convention, and the numbers that
// ELF and DWARF use. Each processor's header defines the same names; x86_64's explains them.
#pragma once

#if defined(__x86_64__)
#include "tensan/base/arch/x86_64.h"
#elif defined(__aarch64__)
#include "tensan/base/arch/aarch64.h"
#else
#error "tensan supports x86-64 and aarch64."
#endif
