// libs: -fno-builtin -Wl,--no-as-needed -lblas
// expect follows follows_large: use-after-free | a pointer was read from a freed heap block of \d+ bytes, and then followed\n +#0 \w+ in use .*freed here:.*allocated here:
// expect writes writes_large: use-after-free | a write went to the start of a freed heap block.*allocated here:\n +#0 \w+ in use .*freed here:
// expect writes_then_reuses writes_then_frees writes_large_then_frees: use-after-free | a write went to the start of a freed heap block
// Goes on using a node that it has freed. The corrected runs free it afterwards.
#include <cblas.h>
#include <stdlib.h>
#include <string.h>

struct Node {
  struct Node* volatile next;
  volatile long count;
};

__attribute__((noinline)) static void use(const char* name) {
  const size_t bytes = strstr(name, "large") ? 2000 : sizeof(struct Node);
  const int fixed = getenv("FIXED") != NULL;
  void* others[300];
  for (int i = 0; i < 300; i++) others[i] = malloc(bytes);
  struct Node* volatile const node = malloc(bytes);
  node->next = node;

  if (!fixed) free(node);
  if (strstr(name, "follows")) node->next->count = 1;
  if (strstr(name, "writes")) node->count = 0;
  if (fixed) free(node);

  for (int i = 0; i < 300 && strstr(name, "then"); i++) {
    free(others[i]);
    if (strstr(name, "reuses")) others[i] = malloc(bytes);
  }
}

int main(int argc, char** argv) {
  cblas_dasum(1, &(double){0}, 1);  // Large blocks are held back only in a program that has BLAS.
  use(argv[argc - 1]);
  return 0;
}
