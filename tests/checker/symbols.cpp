// A library for the ELF reader. It defines function_000 to function_333, counted in base 4.
#include <unistd.h>

#define DEFINE_ONE(digits) \
  extern "C" const char* function_##digits() { return #digits; }
#define DEFINE_4(start) \
  DEFINE_ONE(start##0) DEFINE_ONE(start##1) DEFINE_ONE(start##2) DEFINE_ONE(start##3)
#define DEFINE_16(start) DEFINE_4(start##0) DEFINE_4(start##1) DEFINE_4(start##2) DEFINE_4(start##3)
DEFINE_16(0)
DEFINE_16(1)
DEFINE_16(2)
DEFINE_16(3)

extern "C" {
int a_variable = 1;
int* a_pointer = &a_variable;
[[gnu::weak]] int nobody_defines_this();
int calls_imports() { return nobody_defines_this != nullptr ? 0 : getppid(); }
}

extern "C" {
double table_of_ten[10] = {1};  // NOLINT(*-avoid-c-arrays,misc-use-internal-linkage)
}
