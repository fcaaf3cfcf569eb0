// A program that knows nothing of tensan, with a fault for each name that it is given.
// sanitizers_test.py builds it with each compiler and sanitizer, and finds the lines by their
// marks.

#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int one = 1;
static void* volatile kept;
static int counter;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static void overflow(void) {
  char* bytes = malloc(4);
  bytes[3 + one] = 0;  // at overflow
  bytes[4 + one] = 0;  // at overflow_again
  free(bytes);
}

static void copy(void) {
  char* bytes = malloc(4);
  memcpy(bytes, "too long", 7 + (size_t)one);  // at copy
  free(bytes);
}

static void smash(void) {
  char bytes[8];
  memset(kept = bytes, 'x', 64 * (size_t)one);
  counter = bytes[0];
}

static void use_after_free(void) {
  free(kept = malloc(4));
  counter = *(int*)kept;  // at use_after_free
}

static void double_free(void) {
  free(kept = malloc(4));
  free(kept);  // at double_free
}

static void null(void) { counter = *(int*)kept; }  // at null

static int recurse(int depth) { return one ? recurse(depth + 1) + 1 : 0; }  // at recursion
static void recursion(void) { counter = recurse(0); }

static void leaks(void) {
  for (int i = 0; i < 8; ++i) kept = malloc(24);     // at leaks
  for (int i = 0; i < 8; ++i) kept = calloc(1, 40);  // at leaks_again
  kept = NULL;
}

static void arithmetic(void) {
  counter = INT_MAX + one;    // at arithmetic
  counter = 1 << (40 * one);  // at shift
}

static void* add(void* unused) {
  ++counter;  // at race
  return unused;
}

// The flag is relaxed, so it orders the accesses without hiding their race. It is eight bytes wide
// because TSan tracks memory in 8-byte cells, and loads of it could evict `counter`'s history.
static long turn;
static void* set(void* first) {
  while (!first && !__atomic_load_n(&turn, __ATOMIC_RELAXED)) continue;
  counter = 7;  // at other_side
  __atomic_store_n(&turn, 1, __ATOMIC_RELAXED);
  return NULL;
}

static void race_in_order(void* thread_is_first) {
  pthread_t thread;
  pthread_create(&thread, NULL, set, thread_is_first);
  while (thread_is_first && !__atomic_load_n(&turn, __ATOMIC_RELAXED)) continue;
  add(NULL);
  __atomic_store_n(&turn, 1, __ATOMIC_RELAXED);
  pthread_join(thread, NULL);
}

static void race(void) { race_in_order(one > 1 ? &turn : NULL); }

static void lock_both(int first) {
  pthread_mutex_lock(&locks[first]);
  pthread_mutex_lock(&locks[1 - first]);  // at inversion
  pthread_mutex_unlock(&locks[1 - first]);
  pthread_mutex_unlock(&locks[first]);
}

static void inversion(void) {
  lock_both(0);
  lock_both(1);
}

#ifdef FUZZER
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0 && data[0] == 'a') abort();  // at abort
  // A busy loop might be stopped at one of the instructions that have no line.
  while (size > 0 && data[0] == 't') pause();                      // at timeout
  if (size > 0 && data[0] == 'm') kept = malloc((size_t)3 << 30);  // at memory
  if (size > 0 && data[0] == 'o') overflow();
  return 0;
}
#else
// A second argument reverses the race.
int main(int argc, char** argv) {
  one = argc > 2 ? 2 : 1;
#define TRY(fault) \
  if (argc > 1 && strcmp(argv[1], #fault) == 0) fault()
  TRY(overflow);
  TRY(copy);
  TRY(smash);
  TRY(use_after_free);
  TRY(double_free);
  TRY(null);
  TRY(recursion);
  TRY(leaks);
  TRY(arithmetic);
  TRY(race);
  TRY(inversion);
  return 0;
}
#endif
