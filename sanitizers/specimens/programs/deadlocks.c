// libs: -pthread -D_GNU_SOURCE
// waits: for a lock
// expect own_mutex c11 beside_busy_thread in_child: deadlock | a lock that it holds itself.*waits here:.*took that lock here:\n +#0 \w+ in take
// expect two_orders: deadlock | 2 threads wait for each other(.*waits here:.*took that lock here:\n +#0 \w+ in take){2}.*same order
// expect three_threads: deadlock | 3 threads wait for each other
// expect owner_gone: deadlock | held when it ended.*took that lock here:\n +#0 \w+ in take
// expect upgrade: deadlock | holds itself\n +thread \d+ waits to write-lock
// expect behind_reader: deadlock | 2 threads.*to write-lock
// expect join_holding: deadlock | waits for thread \d+ to end.*before you wait for the thread
// expect stream: deadlock | for the lock of a stream
// expect lost_wake_up lost_wake_up_in_child: deadlock severity=warning | every thread waits without a timeout
// expect wait_holding: deadlock severity=error | every thread waits.*waits for the mutex at \w+, which thread
// expect once_again: deadlock severity=error | a one-time initialisation waits for itself
// expect long_hold recursive handed_over timed orders_in_turn idle_pool ended_by_handler shared_semaphore killed_when_idle killed_by_timer futex_ended_by_handler: nothing
// Threads wait for something that cannot happen. The correct cases wait for longer than the checks
// do.
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "cases.h"

enum { kLongSeconds = 4 };

static pthread_mutex_t locks[3], recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t table;
static pthread_cond_t changed;
static pthread_barrier_t all_hold;
static sem_t posted;
static int ring_size;
static volatile int latch = 2;

__attribute__((noinline)) static void take(int i) {
  if (pthread_mutex_lock(&locks[i]) != 0) _exit(1);
}
static void give(int i) { pthread_mutex_unlock(&locks[i]); }

static void take_twice(void) {
  take(0);
  if (fixed) give(0);
  take(0);
}

static pthread_t start(void* (*work)(void*), long argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, (void*)argument);
  return thread;
}

static void* take_own_and_next(void* place) {
  const int own = (long)place, next = (own + 1) % ring_size;
  take(own), pthread_barrier_wait(&all_hold);
  if (fixed) give(own);
  take(next), give(next);
  return NULL;
}

static void ring(int size) {
  pthread_t threads[3];
  pthread_barrier_init(&all_hold, NULL, ring_size = size);
  for (int i = 0; i < size; ++i) threads[i] = start(take_own_and_next, i);
  for (int i = 0; i < size; ++i) pthread_join(threads[i], NULL);
}

static void* tick(void* unused) {
  while (1) usleep(1000);
}

static void* idle(void* unused) {
  for (take(2);;) pthread_cond_wait(&changed, &locks[2]);
}

static void* leave_locked(void* unused) { return take(0), fixed ? give(0) : (void)0, unused; }
static void* take_and_give(void* unused) { return take(0), give(0), unused; }
static void* give_after(void* seconds) { return sleep((long)seconds), give(0), NULL; }
static void* hold_long(void* unused) { return take(0), sem_post(&posted), give_after(unused); }
static void* in_order(void* first) {
  return take((long)first), take(!first), give(0), give(1), NULL;
}

static void* read_then_take(void* unused) {
  pthread_rwlock_rdlock(&table), sem_post(&posted);
  return take_and_give(NULL), pthread_rwlock_unlock(&table), unused;
}

static void* print_under_lock(void* unused) {
  return take(0), sem_post(&posted), fputs("", stdout), fputs("\n", stdout), give(0), unused;
}

static void miss_wake_up(void) {
  take(0), pthread_cond_signal(&changed);
  if (!fixed) pthread_cond_wait(&changed, &locks[0]);
}

static void* post_under_lock(void* unused) { return take(0), sem_post(&posted), unused; }

static void initialise(void) {
  static pthread_once_t flags[2];
  static int depth;
  if (depth < 2) pthread_once(&flags[depth++ * fixed], initialise);
}

static void post(int signal) { latch = 0, sem_post(&posted); }

int main(int argc, char** argv) {
  begin(argc, argv);
  sem_init(&posted, 0, 0);
  CASE(own_mutex) take_twice();
  CASE(beside_busy_thread) start(tick, 0), take_twice();
  CASE(two_orders) start(tick, 0), ring(2);
  CASE(three_threads) ring(3);
  CASE(owner_gone) pthread_join(start(leave_locked, 0), NULL), take(0);
  CASE(lost_wake_up) start(idle, 0), miss_wake_up();
  CASE(lost_wake_up_in_child) fork() == 0 ? miss_wake_up() : (void)wait(NULL);
  CASE(wait_holding) take(fixed), start(post_under_lock, 0), sem_wait(&posted);
  CASE(once_again) initialise();
  CASE(c11) {
    take(0);
    return mtx_lock((mtx_t*)&locks[fixed]);
  }
  CASE(in_child) {
    take(0);
    fork() == 0 ? take(fixed) : (void)wait(NULL);
  }
  CASE(upgrade) {
    pthread_rwlock_rdlock(&table);
    if (fixed) pthread_rwlock_unlock(&table);
    pthread_rwlock_wrlock(&table);
  }
  CASE(behind_reader) {
    take(0), start(read_then_take, 0), sem_wait(&posted);
    if (fixed) give(0);
    pthread_rwlock_wrlock(&table);
  }
  CASE(join_holding) {
    start(tick, 0), take(fixed);
    pthread_join(start(take_and_give, 0), NULL);
  }
  CASE(stream) {
    flockfile(stdout), start(print_under_lock, 0), sem_wait(&posted);
    if (fixed) funlockfile(stdout);
    take(0);
  }

  CASE(long_hold) start(hold_long, kLongSeconds), sem_wait(&posted), take(0);
  CASE(recursive) return pthread_mutex_lock(&recursive) || pthread_mutex_lock(&recursive);
  CASE(handed_over) {
    take(0), pthread_join(start(give_after, 0), NULL);
    take(0), start(give_after, kLongSeconds), take(0);
  }
  CASE(timed) {
    take(0);
    return pthread_mutex_timedlock(&locks[0], &(struct timespec){time(NULL) + kLongSeconds}) == 0;
  }
  CASE(orders_in_turn) pthread_join(start(in_order, 0), NULL), in_order((void*)1);
  CASE(idle_pool) start(idle, 0), start(idle, 0), sleep(kLongSeconds);
  CASE(ended_by_handler) {
    start(idle, 0), signal(SIGALRM, post), alarm(kLongSeconds);
    return sem_wait(&posted);
  }
  CASE(futex_ended_by_handler) {
    signal(SIGUSR1, post);
    if (fork() == 0) return sleep(kLongSeconds), kill(getppid(), SIGUSR1);
    while (latch != 0) syscall(SYS_futex, &latch, FUTEX_WAIT_PRIVATE, 2, NULL);
  }
  CASE(shared_semaphore) {
    sem_t* shared = mmap(NULL, 64, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(shared, 1, 0);
    return fork() == 0 ? sleep(kLongSeconds), sem_post(shared) : sem_wait(shared);
  }
  CASE(killed_by_timer) fork() == 0 ? alarm(kLongSeconds), sem_wait(&posted) : wait(NULL);
  CASE(killed_when_idle) {
    const pid_t server = fork();
    if (server == 0) idle(NULL);
    sleep(kLongSeconds), kill(server, SIGTERM), wait(NULL);
  }
}
