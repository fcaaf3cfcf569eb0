// libs: -fopenmp -lblas -pthread
// env: OPENBLAS_NUM_THREADS=2
// expect exec spawn vfork system new_thread one_thread serial_clause nested_only other_leader idle_blas: nothing
// expect on_host dynamic no_active_levels: nothing
// Forks beside live pools, none of which leads to a hang.
#include <cblas.h>
#include <omp.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static void* region(void* unused) {
#pragma omp parallel
  getpid();
  return unused;
}

static void multiply(void) {
  enum { n = 300 };
  static double a[n * n], c[n * n];
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, a, n, 0, c, n);
}

static void* lead_and_stay(void* started) {
  omp_set_num_threads(2);
  region(NULL);
  *(_Atomic int*)started = 1;
  pause();
  return NULL;
}

static void* lead(void* unused) {
  omp_set_num_threads(2);
  return region(unused);
}

static int in_child(void) {
  pthread_t thread;
  CASE(exec) return execlp("true", "true", NULL);
  CASE(new_thread) return pthread_create(&thread, NULL, lead, NULL) || pthread_join(thread, NULL);
  CASE(idle_blas) return multiply(), 0;
  CASE(on_host) {
#pragma omp target parallel num_threads(2)
    getpid();
    return 0;
  }
  CASE(dynamic) {
    omp_set_dynamic(1);
    omp_set_num_threads(1);
#pragma omp parallel num_threads(2)
    getpid();
    return 0;
  }
  CASE(one_thread) omp_set_num_threads(1);
  CASE(no_active_levels) omp_set_max_active_levels(0);
  CASE(serial_clause) {
#pragma omp parallel if (0)
    region(NULL);
    return 0;
  }
  return region(NULL) != NULL;
}

int main(int argc, char** argv) {
  begin(argc, argv);
  omp_set_num_threads(2);
  multiply();
  CASE(nested_only) {
#pragma omp parallel num_threads(1)
    region(NULL);
  }
  else CASE(other_leader) {
    static _Atomic int started;
    pthread_t thread;
    pthread_create(&thread, NULL, lead_and_stay, &started);
    while (!started) usleep(1000);
  }
  else region(NULL);

  pid_t child;
  CASE(system) return system("true");
  CASE(spawn) posix_spawnp(&child, "true", NULL, NULL, (char*[]){"true", NULL}, NULL);
  else CASE(vfork) {
    if (vfork() == 0) _exit(execlp("true", "true", NULL));
  }
  else if (fork() == 0) _exit(in_child());
  int status;
  wait(&status);
  return status != 0;
}
