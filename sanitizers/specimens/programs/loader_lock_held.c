// libs: -pthread -D_GNU_SOURCE
// expect: nothing
// One thread keeps the loader's lock while another allocates, so the checker must not need that
// lock to take the allocation's stack.
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

static sem_t is_locked, has_allocated;

static void* allocate(void* unused) {
  sem_wait(&is_locked);
  void* volatile block = malloc(4096);
  free(block);
  sem_post(&has_allocated);
  return unused;
}

static int wait_for_allocation(struct dl_phdr_info* module, size_t size, void* unused) {
  sem_post(&is_locked);
  const struct timespec deadline = {time(NULL) + 20, 0};
  return sem_timedwait(&has_allocated, &deadline) == 0 ? 1 : -1;
}

int main(void) {
  sem_init(&is_locked, 0, 0);
  sem_init(&has_allocated, 0, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, allocate, NULL);
  const int outcome = dl_iterate_phdr(wait_for_allocation, NULL);
  pthread_join(thread, NULL);
  return outcome != 1;
}
