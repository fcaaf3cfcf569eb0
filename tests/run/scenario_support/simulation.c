#define _GNU_SOURCE
#include "simulation.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

// Threads

typedef struct {
  pthread_t handle;
  sem_t may_run, has_stopped;
  Action action;
} Thread;

static Thread threads[10];
static _Thread_local Thread* self;
static _Thread_local int runs_freely, parks_in_walk;

// Tells the test which name to give this thread's ID.
static void introduce(const char* role, int number) { SAY("@%d=%s%d", gettid(), role, number); }

static void* serve(void* thread) {
  self = thread;
  introduce("T", self - threads);
  for (sem_wait(&self->may_run); self->action != NULL; park()) self->action();
  return NULL;
}

void run_on(int number, Action action) {
  Thread* const thread = &threads[number];
  if (thread->action == NULL) {
    sem_init(&thread->may_run, 0, 0);
    sem_init(&thread->has_stopped, 0, 0);
    MUST(pthread_create(&thread->handle, NULL, serve, thread) == 0);
  }
  thread->action = action;
  resume(number);
}

void park(void) {
  sem_post(&self->has_stopped);
  sem_wait(&self->may_run);
}

void resume(int number) {
  sem_post(&threads[number].may_run);
  sem_wait(&threads[number].has_stopped);
}

void end_thread(int number) {
  threads[number].action = NULL;
  sem_post(&threads[number].may_run);
  MUST(pthread_join(threads[number].handle, NULL) == 0);
}

void run_freely(void) {
  runs_freely = 1;
  sem_post(&self->has_stopped);
}

void park_in_next_walk(void) { parks_in_walk = 1; }

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info*, size_t, void*), void* context) {
  if (parks_in_walk) parks_in_walk = 0, park();
  return NEXT(dl_iterate_phdr)(visit, context);
}

// Processes

static int status_of(pid_t child) {
  int status;
  MUST(child > 0 && waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

void follow_child(pid_t child) {
  static int generation;
  if (child != 0) _exit(status_of(child));
  introduce("P", ++generation);
}

void follow_parent(pid_t child) {
  if (child == 0) _exit(0);
  MUST(status_of(child) == 0);
}

void play(char** argv) {
  introduce("P", 0);
  scripts[atoi(argv[1])]();
  _exit(0);
}

// This runs before the checker's constructor.
__attribute__((constructor)) static void play_early(int argc, char** argv) {
  if (argc > 2) play(argv);
}

// Time

static const long kMillisecond = 1000000, kSecond = 1000000000;

// Too large for 32 bits of milliseconds, and close enough to a whole second that waits cross it.
static const long kStart = 5000000750 * kMillisecond;
static _Atomic long now = kStart;

static long event_time;
static Action event;
static _Thread_local int simulates_sleeps;

void pass_ms(long milliseconds) { now += milliseconds * kMillisecond; }

void after_ms(long milliseconds, Action action) {
  event_time = now + milliseconds * kMillisecond;
  event = action;
}

static long nanoseconds(const struct timespec* time) {
  MUST(time->tv_nsec >= 0 && time->tv_nsec < kSecond);
  return time->tv_sec * kSecond + time->tv_nsec;
}

// Returns false if the event comes first.
static int reach(long time) {
  if (event == NULL || event_time > time) {
    MUST(time < kStart + 1000 * kSecond);
    if (time > now) now = time;
    return 1;
  }
  const Action action = event;
  event = NULL;
  now = event_time;
  simulates_sleeps = 0;  // A report may follow, which waits for other processes.
  action();
  return 0;
}

void time_sleeps(Action action) {
  const long start = now;
  simulates_sleeps = 1;
  action();
  simulates_sleeps = 0;
  SAY("%ldms", (now - start) / kMillisecond);
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  *time = (struct timespec){now / kSecond, now % kSecond};
  return 0;
}

int nanosleep(const struct timespec* length, struct timespec* left) {
  if (!simulates_sleeps) return clock_nanosleep(CLOCK_MONOTONIC, 0, length, left) == 0 ? 0 : -1;
  reach(now + nanoseconds(length));
  return 0;
}

// Locks

static void block(void) {
  SAY("blocks");
  if (event == NULL) _exit(0);
  reach(event_time);
}

// A lock's timed function, given a time long past, only tries to take it.
#define SIMULATE_LOCK(Lock, untimed, timed)                              \
  static int try_##untimed(Lock* lock) {                                 \
    return NEXT(timed)(lock, CLOCK_MONOTONIC, &(struct timespec){0});    \
  }                                                                      \
  int timed(Lock* lock, clockid_t clock, const struct timespec* limit) { \
    int status;                                                          \
    while ((status = try_##untimed(lock)) == ETIMEDOUT) {                \
      if (reach(nanoseconds(limit))) break;                              \
    }                                                                    \
    return status;                                                       \
  }                                                                      \
  int untimed(Lock* lock) {                                              \
    int status;                                                          \
    if (runs_freely) return NEXT(untimed)(lock);                         \
    while ((status = try_##untimed(lock)) == ETIMEDOUT) block();         \
    return status;                                                       \
  }

SIMULATE_LOCK(pthread_mutex_t, pthread_mutex_lock, pthread_mutex_clocklock)
SIMULATE_LOCK(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_clockrdlock)
SIMULATE_LOCK(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_clockwrlock)
