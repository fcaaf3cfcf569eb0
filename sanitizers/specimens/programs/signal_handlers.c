// libs: -pthread -D_GNU_SOURCE -fno-builtin
// waits: for a lock
// expect allocates: unsafe-handler | for SIGABRT calls the allocator.*in write_note.*the first fault, SIGABRT, was here:.*in main
// expect prints: unsafe-handler | a write to the same stream\n +#0 \w+ in print_note.*the signal interrupted this:.*in main
// expect locks: unsafe-handler | a lock that its own thread holds.*in count.*the signal interrupted this:.*the lock was taken here:
// expect locks_in_library: unsafe-handler | a lock inside the C library.*in stamp.*the first fault, SIGSEGV, was here:
// expect initialises: unsafe-handler | a one-time initialisation.*the first fault, SIGSEGV, was here:
// expect faults faults_unblocked: unsafe-handler | for SIGSEGV causes SIGSEGV itself\n +#0 \w+ in fault .*the first fault, SIGSEGV, was here:\n +#0 \w+ in main
// expect aborts: unsafe-handler | for SIGABRT aborts, and so is called again.*the first fault, SIGABRT, was here:
// expect raises: unsafe-handler | raises that signal.*in raise_again
// expect outside_allocator other_stream jumps_out probes raises_once: nothing
// flags allocates: --heap=off
// A signal handler does what it must not. In the corrected runs it only ends the process.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "cases.h"

#define CRASH (*(volatile int*)8 = 0)

static pthread_mutex_t mutex;
static pthread_once_t once;
static sigjmp_buf recovery;
static volatile int calls;

static void handle(int signal, void (*handler)(int), int flags) {
  sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void leave(int signal) { _exit(0); }
static void write_note(int signal) { fclose(fopen("/dev/null", "w")), _exit(0); }
static void print_note(int signal) { printf("signal %d\n", signal), _exit(0); }
static void complain(int signal) { fprintf(stderr, "signal %d\n", signal), _exit(0); }
static void count(int signal) { pthread_mutex_lock(&mutex), _exit(0); }
static void stamp(int signal) { localtime(&(time_t){0}), _exit(0); }
static void fault(int signal) { CRASH; }
static void crash(void) { CRASH; }
static void initialise(int signal) { pthread_once(&once, crash); }
static void give_up(int signal) { abort(); }
static void raise_again(int signal) { raise(signal); }
static void allocate(int signal) { free(malloc(1000)); }
static void jump(int signal) { siglongjmp(recovery, 1); }

static void probe(int signal) {
  if (calls++ > 0) siglongjmp(recovery, 1);
  if (sigsetjmp(recovery, 1) == 0) CRASH;
  _exit(0);
}

// The second signal must wait until the first call has returned.
static void raise_once(int signal) {
  if (++calls > 1) _exit(calls != 3);
  raise(signal);
  ++calls;
}

static void* idle(void* unused) { return unused; }

// Makes the next write to standard output raise SIGPIPE.
static void break_output(void) {
  int ends[2];
  if (pipe(ends) == 0) close(ends[0]), dup2(ends[1], STDOUT_FILENO);
}

int main(int argc, char** argv) {
  begin(argc, argv);
  pthread_t thread;  // With a second thread, the C library takes its locks.
  pthread_create(&thread, NULL, idle, NULL), pthread_join(thread, NULL);
  CASE(allocates) {
    handle(SIGABRT, fixed ? leave : write_note, 0);
    ((volatile size_t*)keep(malloc(50008)))[50008 / sizeof(size_t)] = -1;
    keep(malloc(60000));
  }
  CASE(prints) handle(SIGPIPE, fixed ? leave : print_note, 0);
  CASE(other_stream) handle(SIGPIPE, complain, 0);
  CASE(prints) for (break_output();;) printf("%d\n", argc);
  CASE(other_stream) for (break_output();;) printf("%d\n", argc);
  CASE(locks) handle(SIGUSR1, fixed ? leave : count, 0), pthread_mutex_lock(&mutex), raise(SIGUSR1);
  CASE(locks_in_library) {
    handle(SIGSEGV, fixed ? leave : stamp, 0);
    localtime_r(&(time_t){0}, (struct tm*)8);
  }
  CASE(initialises) handle(SIGSEGV, fixed ? leave : initialise, 0), initialise(0);
  CASE(faults) handle(SIGSEGV, fixed ? leave : fault, 0), CRASH;
  CASE(faults_unblocked) handle(SIGSEGV, fixed ? leave : fault, SA_NODEFER), CRASH;
  CASE(aborts) handle(SIGABRT, fixed ? leave : give_up, SA_NODEFER), abort();
  CASE(raises) handle(SIGSEGV, fixed ? leave : raise_again, 0), CRASH;

  CASE(outside_allocator) handle(SIGUSR1, allocate, 0), raise(SIGUSR1);
  CASE(probes) handle(SIGSEGV, probe, SA_NODEFER), CRASH;
  CASE(raises_once) handle(SIGSEGV, raise_once, 0), CRASH;
  CASE(jumps_out) {
    handle(SIGSEGV, jump, 0);
    sigsetjmp(recovery, 1);
    if (++calls < 200) calls % 2 ? (void)CRASH : (void)printf("%s", (char*)8 + calls);
  }
}
