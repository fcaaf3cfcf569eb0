#include <stddef.h>

void fill(int count);

int LLVMFuzzerTestOneInput(const unsigned char* data, size_t size) {
  if (size > 1 && data[0] == '!') fill(8);
  return 0;
}
