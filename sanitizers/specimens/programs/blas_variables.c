// build: gcc
// build: gcc -O0
// build: clang -O2
// libs: -lblas -llapack -pthread
// expect global private: blas-short-array routine=dscal argument=x | 48 bytes are available.*the global variable '\S*(shared|table)
// expect stack callers_stack on_thread: blas-short-array routine=dscal argument=x | the end of its frame
// expect query_result: blas-short-array routine=dgeqrf argument=work | the end of its frame
// expect variable_length by_value thread_local own_stack: nothing
// Without ASan, a global is bounded by its symbol, and a local by its frame.
#include <cblas.h>
#include <lapack.h>
#include <pthread.h>
#include <ucontext.h>

#include "cases.h"

double shared[6];
static _Thread_local double per_thread[100];

struct Row {
  double values[100];
};

__attribute__((noinline)) static void scale(double* x, int n) {
  cblas_dscal(n, 2, x, 1);
  __asm__ volatile("");
}

__attribute__((noinline)) void scale_copy(struct Row row) { scale(row.values, 100); }

__attribute__((noinline)) static void* scale_local(void* unused) {
  double local[6] = {0};
  cblas_dscal(fixed ? 6 : 60, 2, local, 1);
  return unused;
}

__attribute__((noinline)) static void lend_local(void) {
  double local[6] = {0};
  scale(local, fixed ? 6 : 60);
}

__attribute__((noinline)) static void factor(int n) {
  double *a = keep(calloc(n * n, sizeof *a)), *tau = keep(calloc(n, sizeof *a)), answer;
  int length = -1, info;
  LAPACK_dgeqrf(&n, &n, a, &n, tau, &answer, &length, &info);
  length = answer;
  double* work = fixed ? keep(calloc(length, sizeof *a)) : &answer;
  LAPACK_dgeqrf(&n, &n, a, &n, tau, work, &length, &info);
}

int main(int argc, char** argv) {
  static double table[6];
  begin(argc, argv);
  CASE(global) scale(shared, 7 - fixed);
  CASE(private) scale(table, 7 - fixed);
  CASE(stack) scale_local(NULL);
  CASE(callers_stack) lend_local();
  CASE(query_result) factor(40);
  CASE(on_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, scale_local, NULL), pthread_join(thread, NULL);
  }
  CASE(variable_length) {
    double local[argc * 500];
    scale(memset(local, 0, sizeof local), argc * 500);
  }
  CASE(by_value) scale_copy((struct Row){0});
  CASE(thread_local) scale(per_thread, 100);
  CASE(own_stack) {
    static char stack[1 << 20];
    ucontext_t outer, inner;
    fixed = 1, getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, lend_local, 0), swapcontext(&outer, &inner);
  }
}
