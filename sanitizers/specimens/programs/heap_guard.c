// libs: -pthread -D_GNU_SOURCE -fno-builtin -lblas
// flags: --heap=guard
// env: TENSAN_OPTIONS=guard_exact_bytes=52
// expect read_past signals_blocked own_handler: heap-overflow | a read at byte 64, just past the end of a heap block of 64 bytes\n +#0 \w+ in get .*allocated here:.*heap blocks? guarded
// expect write_past aligned large exact: heap-overflow | a write at byte \d+, just past the end.*\n +#0 \w+ in put
// expect in_padding: heap-overflow | went 1 byte past the end of a heap block of 13 bytes.*guard_exact_bytes=13
// expect before_start: heap-overflow | before the start of a heap block
// expect read_freed after_realloc long_after: use-after-free | a read at byte 8 of a freed heap block of 64 bytes\n +#0 \w+ in get .*freed here:.*allocated here:
// expect freed_twice: use-after-free | freed before
// expect blas_reads_ahead protects_own_block after_fork: nothing
// Touches memory outside a live block, or in the corrected runs just inside one.
#include <complex.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

void zgemv_(const char*, const int*, const int*, const void*, const void*, const int*, const void*,
            const int*, const void*, void*, const int*);

static char* own_page;

__attribute__((noinline)) static void get(volatile char* block, long index) { (void)block[index]; }
__attribute__((noinline)) static void put(volatile char* block, long index) { block[index] = 1; }

static void* read_past(void* unused) { return get(keep(malloc(64)), 64 - fixed), unused; }

static void give_up(int signal) { _exit(signal); }
static void unprotect(int signal) { mprotect(own_page, 1, PROT_READ | PROT_WRITE); }

static void multiply(int rows, int columns) {
  const double complex one = 1;
  const int step = 1;
  void *a = calloc(rows * columns, sizeof one), *x = calloc(columns, sizeof one),
       *y = calloc(rows, sizeof one);
  zgemv_("N", &rows, &columns, &one, a, &rows, x, &step, &one, y, &step);
  free(a), free(x), free(y);
}

int main(int argc, char** argv) {
  begin(argc, argv);
  char* const block = keep(malloc(64));
  CASE(read_past) read_past(NULL);
  CASE(write_past) put(block, 64 - fixed);
  CASE(aligned) put(keep(aligned_alloc(256, 512)), 512 - fixed);
  CASE(large) put(keep(malloc(64 << 20)), (64 << 20) - fixed);
  CASE(exact) put(keep(malloc(52)), 52 - fixed);
  CASE(in_padding) put(keep(malloc(13)), 13 - fixed);
  CASE(before_start) put(block, fixed ? 0 : -101);
  CASE(own_handler) signal(SIGSEGV, give_up), read_past(NULL);
  CASE(signals_blocked) {
    sigset_t all;
    pthread_t thread;
    sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_create(&thread, NULL, read_past, NULL), pthread_join(thread, NULL);
  }
  CASE(read_freed) free(fixed ? NULL : block), get(block, 8);
  CASE(freed_twice) free(fixed ? NULL : block), free(block);
  CASE(after_realloc) {
    char* const moved = keep(realloc(block, 80));
    get(fixed ? moved : block, 8);
  }
  CASE(long_after) {
    free(fixed ? NULL : block);
    for (int i = 0; i < 20000; ++i) free(malloc(64));
    get(block, 8);
  }
  CASE(blas_reads_ahead) {
    for (int i = 0; i < 100; ++i) multiply(1 + i / 10, 1 + i % 10);
  }
  CASE(protects_own_block) {
    signal(SIGSEGV, unprotect);
    mprotect(own_page = valloc(getpagesize()), 1, PROT_NONE);
    put(own_page, 0), free(own_page);
  }
  CASE(after_fork) {
    if (fork() == 0) free(block), free(malloc(64)), _exit(0);
    wait(NULL), put(block, 63);
  }
}
