// What the cases of a table can use. See tables.py.
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "blas.h"

#define SCRIPT(...) (script = (struct Script){__VA_ARGS__})

#define CHECK(condition) ((condition) ? 0 : printf("not true: %s\n", #condition))
#define TIMES(count) for (int i = 0; i < (count); ++i)

// Fortran's scalars.
#define INT(value) (&(int){value})
#define LONG(value) (&(long){value})
#define REAL(value) (&(double){value})

#define DOUBLES(count) ((double*)calloc(count, sizeof(double)))
#define UNKNOWN_DOUBLES(count) ((double*)map_at(NULL, (count) * sizeof(double)))
#define INTS(count) ((int*)calloc(count, sizeof(int)))
#define SUM(count, x) cblas_dasum(count, x, 1)

// A call of bgemm_, whose stub comes first, in which c needs two bytes.
#define BGEMM(function, c)                                                                       \
  (function)("N", "N", INT(1), INT(1), INT(1), INT(1), INTS(1), INT(1), INTS(1), INT(1), INT(1), \
             c, INT(1))

typedef long (*Function)();
#define OPEN(library) dlopen("./" #library ".so", RTLD_LAZY)
#define FIND(handle, name) ((Function)dlsym(handle, #name))
#define FROM(library, name) FIND(OPEN(library), name)

enum { kRows = 101, kColumns = 102, kPlain = 111, kKiB = 1 << 10, kMiB = 1 << 20 };

static inline void in_thread(void* (*function)(void*), void* argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, function, argument);
  pthread_join(thread, NULL);
}

// Maps the pages of a range, which must not be in use. With a null address it chooses one.
static inline void* map_at(void* address, size_t bytes) {
  const size_t offset = (size_t)address % getpagesize();
  char* const pages =
      mmap((char*)address - offset, offset + bytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED_NOREPLACE : 0), -1, 0);
  CHECK(pages != MAP_FAILED);
  return pages + offset;
}

// A block that is not aligned to 64 bytes. Once freed, all such blocks of a size share one queue.
static inline void* unaligned(size_t bytes) {
  for (size_t gap_bytes = 600;; gap_bytes += 16) {
    void* const block = malloc(bytes);
    if ((size_t)block % 64 != 0) return block;
    malloc(gap_bytes);
  }
}
