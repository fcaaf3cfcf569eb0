// libs: -pthread -D_GNU_SOURCE
// expect recursive errorcheck c11 new_thread grandchild raw_fork: lock-held-at-fork | the mutex at.*forked here:
// expect reader_waits writer_waits behind_reader: lock-held-at-fork | read-write lock
// expect renumbered: lock-held-at-fork | initialise it again
// expect shared robust untouched timed both_read own_mutex reset: nothing
// Another thread holds a lock across the fork, or in the corrected runs has just let go of it.
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "cases.h"

static pthread_mutex_t *mutex, own = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, reading = PTHREAD_RWLOCK_INITIALIZER;
static mtx_t standard;
static sem_t ready, forked;

static void release(void) {
  pthread_mutex_unlock(mutex);
  pthread_rwlock_unlock(&written);
  pthread_rwlock_unlock(&reading);
  mtx_unlock(&standard);
}

static void* hold(void* unused) {
  pthread_mutex_lock(mutex);
  pthread_rwlock_wrlock(&written);
  pthread_rwlock_rdlock(&reading);
  mtx_lock(&standard);
  if (fixed) release();
  sem_post(&ready);
  sem_wait(&forked);
  usleep(50000);
  CASE(robust) return unused;
  if (!fixed) release();
  return unused;
}

static void* take(void* lock) { return (void*)(long)pthread_mutex_lock(lock); }

static int in_child(void) {
  pthread_t thread;
  CASE(untouched) return 0;
  CASE(c11) return mtx_lock(&standard);
  CASE(reader_waits) return pthread_rwlock_rdlock(&written);
  CASE(writer_waits) return pthread_rwlock_wrlock(&written);
  CASE(behind_reader) return pthread_rwlock_wrlock(&reading);
  CASE(both_read) return pthread_rwlock_rdlock(&reading);
  CASE(robust) return pthread_mutex_lock(mutex) != EOWNERDEAD;
  CASE(timed) return pthread_mutex_timedlock(mutex, &(struct timespec){0}) != ETIMEDOUT;
  CASE(reset) pthread_mutex_init(mutex, NULL);
  CASE(new_thread) return pthread_create(&thread, NULL, take, mutex) || pthread_join(thread, NULL);
  CASE(grandchild) if (fork() != 0) return wait(NULL) < 0;
  CASE(own_mutex) {
    pthread_create(&thread, NULL, take, &own);
    usleep(800000);
    return pthread_mutex_unlock(&own) || pthread_join(thread, NULL);
  }
  CASE(renumbered) {
    fixed ? pthread_mutex_init(&own, NULL) : pthread_mutex_unlock(&own);
    return pthread_mutex_lock(&own);
  }
  return pthread_mutex_lock(mutex);
}

int main(int argc, char** argv) {
  begin(argc, argv);
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  int sharing = MAP_PRIVATE;
  CASE(recursive) pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
  CASE(renumbered) pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
  CASE(errorcheck) pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_ERRORCHECK);
  CASE(renumbered) pthread_mutex_init(&own, &kind);
  CASE(shared) sharing = MAP_SHARED;
  CASE(robust) sharing = MAP_SHARED, pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
  if (sharing == MAP_SHARED) pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
  mutex = mmap(NULL, sizeof *mutex, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  pthread_mutex_init(mutex, &kind);
  mtx_init(&standard, mtx_plain);
  sem_init(&ready, 0, 0);
  sem_init(&forked, 0, 0);

  pthread_t holder;
  CASE(c11) thrd_create(&holder, (thrd_start_t)hold, NULL);
  else pthread_create(&holder, NULL, hold, NULL);
  sem_wait(&ready);
  pthread_mutex_lock(&own);
  if ((strcmp(chosen_case, "raw_fork") == 0 ? _Fork() : fork()) == 0) _exit(in_child());
  sem_post(&forked);
  int status;
  wait(&status);
  return pthread_join(holder, NULL) || status != 0;
}
