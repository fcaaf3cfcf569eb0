#include "scale.h"

int main() {
  const unsigned char key[] = "key";  // NOLINT(modernize-avoid-c-arrays)
  return scale(1, key) == 2 ? 0 : 1;
}
