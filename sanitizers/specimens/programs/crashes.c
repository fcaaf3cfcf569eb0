// libs: -lblas -pthread
// env: OPENBLAS_NUM_THREADS=2
// expect null: crash | SIGSEGV.*null pointer.*in write_to
// expect abort: crash | SIGABRT
// expect division: crash | SIGFPE
// expect child: crash | in write_to
// expect in_blas: crash | in a call of dscal with n=513 incx=1 x=0x
// expect in_pool: crash | call of dgemv with trans=.*in main
// expect recursion thread_recursion c11_recursion: stack-overflow | in descend
// expect restored one_shot small_signal_stack: crash | handler ran.*ERROR: tensan.*null pointer.*in write_to
// expect returning_abort_handler: crash | handler ran.*SIGABRT
// expect recovered exiting_handler unseen raised_abort large_handler: nothing
// expect wild_frame_pointer: nothing
// Fatal signals, with and without handlers of the program's own.
#include <cblas.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "cases.h"

static sigjmp_buf recovery;

__attribute__((noinline)) static void write_to(volatile int* place) { *place = 1; }

static void fault(void) {
  static int harmless;
  write_to(fixed ? &harmless : NULL);
}

__attribute__((noinline)) static void* descend(void* depth) {
  volatile char frame[256];
  frame[0] = fixed && (long)depth > 100;
  if (!frame[0]) descend((char*)depth + 1);
  return (void*)(long)frame[0];
}

static void handle(int number) {
  if (write(STDERR_FILENO, "handler ran\n", 12) < 0) _exit(1);
  CASE(recovered) siglongjmp(recovery, 1);
  CASE(exiting_handler) _exit(0);
  CASE(restored) signal(number, SIG_DFL);
  CASE(small_signal_stack) signal(number, SIG_DFL), raise(number);
}

static void use_a_mebibyte(int number) {
  volatile char frame[1 << 20];
  for (size_t i = 0; i < sizeof frame; i += 1024) frame[i] = number;
}

// The checker unwinds the stack at every allocation. It must not crash on a damaged stack.
__attribute__((noinline)) static void allocate_under(void* wild_frame_pointer) {
  void* volatile* saved = __builtin_frame_address(0);
  void* callers = *saved;
  *saved = wild_frame_pointer;
  keep(malloc(4096));
  *saved = callers;
}

__attribute__((noinline)) static void damage_own_frame(void) {
  char* frame = __builtin_frame_address(0);
  allocate_under(frame + (1L << 46));
  allocate_under(frame - (1L << 40));
  allocate_under(NULL);
  keep(frame);
}

static int install(int number, int flags) {
  return sigaction(number, &(struct sigaction){.sa_handler = handle, .sa_flags = flags}, NULL);
}

int main(int argc, char** argv) {
  begin(argc, argv);
  pthread_t thread;
  CASE(null) fault();
  CASE(abort) if (!fixed) abort();
  CASE(division) return argc / (argc - 2 + fixed * 3);
  CASE(child) fork() == 0 ? fault() : (void)wait(NULL);
  CASE(in_blas) {
    double* page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + 512, 4096, PROT_NONE);
    cblas_dscal(513 - fixed, 2, page, 1);
  }
  CASE(in_pool) {
    // The last columns go to a thread of the pool.
    enum { n = 1024 };
    static double x[n], y[n];
    double* a = mmap(NULL, n * n * sizeof *a, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!fixed) mprotect(a + n * n - 512, 4096, PROT_NONE);
    cblas_dgemv(CblasColMajor, CblasTrans, n, n, 1, a, n, x, 1, 0, y, 1);
  }
  CASE(wild_frame_pointer) cblas_dscal(1, 2, (double[]){1}, 1), damage_own_frame();
  CASE(recursion) descend(NULL);
  CASE(c11_recursion)
  return thrd_create(&thread, (thrd_start_t)descend, NULL) || thrd_join(thread, NULL);
  CASE(large_handler)
  return sigaction(SIGUSR1,
                   &(struct sigaction){.sa_handler = use_a_mebibyte, .sa_flags = SA_ONSTACK},
                   NULL) ||
         raise(SIGUSR1);
  CASE(thread_recursion)
  return pthread_create(&thread, NULL, descend, NULL) || pthread_join(thread, NULL);

  CASE(restored) install(SIGSEGV, 0), fault();
  CASE(one_shot) install(SIGSEGV, SA_RESETHAND), fault();
  CASE(small_signal_stack) {
    char* pages =
        mmap(NULL, 4096 + SIGSTKSZ * 2, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, 4096, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = pages + 4096, .ss_size = SIGSTKSZ * 2}, NULL);
    install(SIGSEGV, SA_ONSTACK | SA_NODEFER), fault();
  }
  CASE(returning_abort_handler) if (signal(SIGABRT, handle) == SIG_DFL && !fixed) abort();
  CASE(raised_abort) return install(SIGABRT, 0) || raise(SIGABRT);
  CASE(recovered) if (install(SIGSEGV, 0) == 0 && sigsetjmp(recovery, 1) == 0) fault();
  CASE(exiting_handler) install(SIGSEGV, 0), fault();
  CASE(unseen) {
    struct sigaction before, after;
    sigaction(SIGBUS, NULL, &before);
    install(SIGABRT, SA_RESETHAND);
    sigaction(SIGABRT, NULL, &after);
    return before.sa_handler != SIG_DFL || after.sa_handler != handle;
  }
  return 0;
}
