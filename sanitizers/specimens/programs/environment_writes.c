// libs: -pthread
// expect prepare_putenv: env-write-at-fork | putenv\('MODE'\)
// expect parent_unsetenv child_clearenv: env-write-at-fork
// expect polled: env-race | setenv\('MODE'\).*read here:.*in poll_settings
// expect slowly_polled: env-race
// expect idle_reader shared_lock no_change cancelled: nothing
// In the corrected runs the other thread has ended first.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static pthread_mutex_t environment_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int done, reads;

static void* poll_settings(void* unused) {
  const int takes_lock = !strcmp(chosen_case, "shared_lock") || !strcmp(chosen_case, "cancelled");
  while (!done) {
    if (takes_lock) pthread_mutex_lock(&environment_lock);
    const int is_idle = reads > 0 && strcmp(chosen_case, "idle_reader") == 0;
    if (!is_idle && getenv("PAUSE") == NULL) reads++;
    if (takes_lock) pthread_mutex_unlock(&environment_lock);
    usleep(strcmp(chosen_case, "slowly_polled") == 0 ? 250000 : 1000);
  }
  return unused;
}

static void put(void) { putenv("MODE=secret"); }
static void unset(void) { unsetenv("MODE"); }
static void clear(void) { clearenv(); }

int main(int argc, char** argv) {
  begin(argc, argv);
  setenv("MODE", "first", 1);  // Later changes then leave the array in place, and crash nothing.
  pthread_t poller;
  pthread_create(&poller, NULL, poll_settings, NULL);
  while (reads < (strcmp(chosen_case, "slowly_polled") == 0 ? 2 : 1)) usleep(1000);
  if (fixed) done = 1, pthread_join(poller, NULL);

  CASE(prepare_putenv) pthread_atfork(put, NULL, NULL);
  else CASE(parent_unsetenv) pthread_atfork(NULL, unset, NULL);
  else CASE(child_clearenv) pthread_atfork(NULL, NULL, clear);
  else CASE(no_change) return setenv("MODE", "second", 0) || unsetenv("UNSET");
  else CASE(cancelled) {
    // The checker's wait for a reader must not act as a cancellation point.
    pthread_mutex_lock(&environment_lock);
    pthread_cancel(pthread_self());
    _exit(setenv("MODE", "second", 1));
  }
  else {
    pthread_mutex_lock(&environment_lock);
    setenv("MODE", "second", 1);
    pthread_mutex_unlock(&environment_lock);
    return 0;
  }
  if (fork() == 0) _exit(0);
  return wait(NULL) < 0;
}
