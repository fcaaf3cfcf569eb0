// libs: -pthread -D_GNU_SOURCE
// waits: for a thread that is gone
// expect condition semaphore futex inherited_handler: wait-after-fork | the 2 threads that could.*in run_job.*forked here:.*was here at the fork.*was started here:\n +#0 \w+ in start_pool.*pthread_atfork
// expect ended_by_handler shared_semaphore own_pool killed_when_idle: nothing
// A child gives a job to a pool that stayed in the parent. The corrected runs start another.
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

enum { kLongSeconds = 4 };

static pthread_mutex_t mutex;
static pthread_cond_t finished;
static sem_t queued, done;
static _Atomic int is_done;
static int job_seconds;

static void* serve(void* unused) {
  while (sem_wait(&queued) == 0) {
    sleep(job_seconds);
    pthread_mutex_lock(&mutex);
    is_done = 1;
    pthread_cond_signal(&finished);
    pthread_mutex_unlock(&mutex);
    sem_post(&done);
    syscall(SYS_futex, &is_done, FUTEX_WAKE_PRIVATE, 1);
  }
  return unused;
}

__attribute__((noinline)) static void start_pool(void) {
  pthread_t thread;
  sem_init(&queued, 0, 0), sem_init(&done, 0, 0);
  for (int i = 0; i < 2; ++i) pthread_create(&thread, NULL, serve, NULL);
}

__attribute__((noinline)) static int run_job(void) {
  sem_post(&queued);
  CASE(semaphore) return sem_wait(&done) != 0;
  CASE(futex) while (!is_done) syscall(SYS_futex, &is_done, FUTEX_WAIT_PRIVATE, 0, NULL);
  pthread_mutex_lock(&mutex);
  while (!is_done) pthread_cond_wait(&finished, &mutex);
  return pthread_mutex_unlock(&mutex) != 0;
}

// A thread that is running at the fork has no stack to show.
static void await_idle_pool(void) {
  while (system("! grep -L 'State:.S' /proc/$PPID/task/*/status | grep -qv task/$PPID/") != 0) {
  }
}

static void post(int signal) { sem_post(&done); }

int main(int argc, char** argv) {
  begin(argc, argv);
  sem_t* shared = mmap(NULL, 64, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(shared, 1, 0);
  CASE(inherited_handler) signal(SIGTERM, _exit);
  CASE(ended_by_handler) signal(SIGUSR1, post);
  start_pool();
  await_idle_pool();
  const pid_t child = fork();
  if (child == 0) {
    CASE(ended_by_handler) _exit(sem_wait(&done));
    CASE(shared_semaphore) _exit(sem_wait(shared));
    CASE(killed_when_idle) _exit(sem_wait(&done));
    CASE(own_pool) fixed = 1, job_seconds = kLongSeconds;
    if (fixed) start_pool();
    _exit(run_job());
  }
  CASE(ended_by_handler) sleep(kLongSeconds), kill(child, SIGUSR1);
  CASE(shared_semaphore) sleep(kLongSeconds), sem_post(shared);
  CASE(killed_when_idle) return sleep(kLongSeconds), kill(child, SIGTERM);
  int status;
  return wait(&status) < 0 || status != 0;
}
