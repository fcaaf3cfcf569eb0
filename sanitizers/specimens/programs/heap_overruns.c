// libs: -pthread -D_GNU_SOURCE -fno-builtin
// expect one_byte exact_fit aligned zeroed large huge: heap-overflow | went 1 byte past the end of a heap block of \d+ bytes.*when a block was freed.*allocated here:\n +#0 \w+ in (make|main)
// expect in_padding: heap-overflow | went 4 bytes past the end of a heap block of 4004 bytes.*--heap=guard
// expect resized: heap-overflow | when a block was resized
// expect never_freed in_child: heap-overflow | when the process exited
// expect before_crash: heap-overflow | when the process crashed.*tensan: crash
// expect before_timeout: heap-overflow | when the run timed out.*tensan: hang
// expect far: heap-overflow | at least \d+ bytes past the end of a heap block of 2048 bytes
// expect after_growth after_shrinking on_other_thread: heap-overflow | went 1 byte past
// expect before_start: heap-overflow | before the start of a heap block of 10404 bytes.*40 bytes before the second
// expect freed_twice: use-after-free | freed before.*freed here:.*allocated here:
// expect usable_size protected unwatched: nothing
// flags before_timeout: --timeout 3
// flags unwatched: --heap=off
// Writes past a block, or in the corrected runs to its last byte.
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static char* overrun(void* block, size_t size) {
  ((volatile char*)block)[size - fixed] = 0;
  return block;
}

__attribute__((noinline)) static char* make(size_t size) { return overrun(malloc(size), size); }

static void* release(void* block) { return free(block), NULL; }

int main(int argc, char** argv) {
  begin(argc, argv);
  CASE(one_byte) free(make(13));
  CASE(exact_fit) free(make(24));
  CASE(large) free(make(50008));
  CASE(huge) free(make(64 << 20));
  CASE(aligned) free(overrun(aligned_alloc(64, 128), 128));
  CASE(zeroed) free(overrun(calloc(5, 8), 40));
  CASE(resized) free(realloc(make(100), 200));
  CASE(after_growth) free(overrun(realloc(malloc(100), 3000), 3000));
  CASE(after_shrinking) free(overrun(realloc(malloc(3000), 100), 100));
  CASE(never_freed) keep(make(100));
  CASE(unwatched) free(make(13));
  CASE(in_padding) {
    volatile float* sums = malloc(sizeof(float) * (1001 + fixed));
    for (int i = 0; i <= 1001; ++i) sums[i] = 1.5f;
    free((void*)sums);
  }
  CASE(far) {
    char *scratch = malloc(2048), *next = malloc(100);
    memset(scratch, 1, fixed ? 2048 : 2560);
    free(next), free(scratch);
  }
  CASE(before_start)
  keep(malloc(50000)), ((volatile char*)keep(malloc(10404)))[fixed ? 0 : -40] = 0;
  CASE(in_child) {
    if (fork() == 0) keep(make(100)), _exit(0);
    wait(NULL);
  }
  CASE(before_crash) {
    keep(make(100));
    if (!fixed) *(volatile int*)8 = 0;
  }
  CASE(before_timeout) {
    keep(make(100));
    if (!fixed) pause();
  }
  CASE(on_other_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, release, make(100));
    pthread_join(thread, NULL);
  }
  CASE(freed_twice) {
    char* block = malloc(100);
    if (!fixed) free(block);
    free(block);
  }
  CASE(usable_size) {
    for (size_t size = 0; size < 5000; size += 7) {
      char* block = malloc(size);
      if (malloc_usable_size(block) < size) return 1;
      free(realloc(memset(block, 1, malloc_usable_size(block)), size + 1));
    }
  }
  CASE(protected) {
    char* stack = keep(valloc(3 * getpagesize() - 100));
    return mprotect(stack, 3 * getpagesize(), PROT_NONE);
  }
}
