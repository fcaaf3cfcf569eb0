// plugin gnu: gcc -O2 -fopenmp -DPLUGIN
// plugin llvm: clang -O2 -fopenmp -DPLUGIN
// plugin wheel: gcc -O2 -fopenmp -DPLUGIN, with libgomp renamed
// expect late: openmp-after-fork | brought by './gnu.so'
// expect renamed: openmp-after-fork | libgomp-x.1
// expect mixed: mixed-openmp | libomp.*brought by './llvm.so'.*libgomp.*brought by './gnu.so'
// expect two_copies: mixed-openmp | brought by './wheel.so'
// expect libomp other_runtime: nothing
// Runtimes that come with libraries which are loaded late.
#ifdef PLUGIN
#include <unistd.h>

void compute(void) {
#pragma omp parallel num_threads(2)
  getpid();
}
#else
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static void compute_with(const char* plugin) {
  ((void (*)(void))dlsym(dlopen(plugin, RTLD_NOW), "compute"))();
}

static int compute_in_child(const char* plugin) {
  if (fork() == 0) {
    compute_with(plugin);
    _exit(0);
  }
  int status;
  wait(&status);
  return status != 0;
}

static int around_fork(const char* plugin) {
  if (!fixed) compute_with(plugin);
  return compute_in_child(plugin);
}

int main(int argc, char** argv) {
  begin(argc, argv);
  CASE(late) return around_fork("./gnu.so");
  CASE(renamed) return around_fork("./wheel.so");
  CASE(libomp) return around_fork("./llvm.so");
  CASE(other_runtime) {
    dlopen("./gnu.so", RTLD_NOW);
    return around_fork("./llvm.so");
  }
  compute_with("./gnu.so");
  const char* second = strcmp(chosen_case, "mixed") == 0 ? "./llvm.so" : "./wheel.so";
  fixed ? (void)dlopen(second, RTLD_NOW) : compute_with(second);
  return 0;
}
#endif
