#include <stdio.h>
#include <string.h>

void fill(int count);
int add_in_parallel(void);
int power_of_two(int exponent);
void scale(void);

static void fill_again(void) { fill(9); }

int main(int argc, char** argv) {
  puts("started");
  fflush(stdout);
  if (strcmp(argv[1], "overflow") == 0) fill(8);
  if (strcmp(argv[1], "overflow (again)") == 0) fill_again();
  if (strcmp(argv[1], "race") == 0) add_in_parallel();
  if (strcmp(argv[1], "shift") == 0) power_of_two(28 + argc);
  if (strcmp(argv[1], "blas") == 0) scale();
  return 0;
}
