"""The C library's less common functions keep their meaning under the checker, and are followed."""

from harness import RunTest, reference_blas

PRELUDE = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <pty.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
double cblas_dasum(int, const double *, int);
"""

# Another thread takes the lock with TAKE, and is still there when FORK makes a child that wants it.
HELD_AT_FORK = """
pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
struct timespec past;
sem_t ready;
int terminal;
void *hold(void *unused) {
  if (TAKE != 0) abort();
  sem_post(&ready);
  for (;;) pause();
}
int main(void) {
  pthread_t thread;
  sem_init(&ready, 0, 0);
  pthread_create(&thread, NULL, hold, NULL);
  sem_wait(&ready);
  if (FORK == 0) _exit(pthread_rwlock_wrlock(&lock));
  wait(NULL);
}
"""


class InterposedTest(RunTest):
    def run_source(self, source, *flags, arguments=()):
        program = self.build("program", PRELUDE + source, "-w", *flags)
        return self.check(program, *arguments, flags=["--timeout", "60"])

    def run_main(self, body, *arguments):
        """On the reference BLAS, since OpenBLAS's threads map memory at times of their own."""
        source = f"int main(int argc, char **argv) {{\n{body}\n}}\n"
        blas = reference_blas()
        flags = [f"-Wl,--no-as-needed,-rpath,{blas.parent}", blas]
        return self.run_source(source, *flags, arguments=arguments)

    def assert_clean(self, result):
        self.assertEqual((result.returncode, result.kinds), (0, []), result.stderr)

    def assert_found(self, result, kind, pattern="."):
        self.assertEqual((result.returncode, result.kinds), (66, [kind]), result.stderr)
        self.assertRegex(result.findings[0]["message"], pattern)


class Heap(InterposedTest):
    def test_each_allocator_gives_its_block_an_exact_size(self):
        for allocation in ["valloc(40)", "memalign(64, 40)", "realloc(malloc(400), 40)"]:
            with self.subTest(allocation):
                body = f"double *x = {allocation}; cblas_dasum(5, x, 1); cblas_dasum(6, x, 1);"
                self.assert_found(self.run_main(body), "blas-short-array", "needs 6 .* 40 bytes")

    def test_a_program_that_asks_may_use_the_whole_block(self):
        body = """double *x = malloc(16);
  int count = malloc_usable_size(x) / 8;
  if (count < 2) return 1;
  cblas_dasum(count + argc - 1, x, 1);"""
        self.assert_clean(self.run_main(body))
        self.assert_found(self.run_main(body, "past"), "blas-short-array")

    def test_a_block_that_cannot_grow_is_still_known(self):
        body = """double *x = malloc(40);
  void *aligned = &aligned;
  if (realloc(x, (size_t)1 << 60) != NULL || errno != ENOMEM) return 1;
  if (posix_memalign(&aligned, 3, 8) != EINVAL || aligned != &aligned) return 2;
  if (realloc(malloc(8), 0) != NULL) return 3;
  cblas_dasum(6, x, 1);"""
        self.assert_found(self.run_main(body), "blas-short-array", "40 bytes")

    def test_quarantine_gives_way_when_memory_runs_out(self):
        # There is room for one block, and the first is still held back when the second is wanted.
        body = """long pages;
  fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages);
  struct rlimit limit = {pages * 4096 + (768L << 20), pages * 4096 + (768L << 20)};
  setrlimit(RLIMIT_AS, &limit);
  void *first = malloc(512L << 20);
  if (first == NULL || malloc(512L << 20) != NULL) return 1;
  free(first);
  return malloc(512L << 20) == NULL;"""
        self.assert_clean(self.run_main(body))

    def test_a_double_free_is_reported_though_the_block_is_held_back(self):
        result = self.run_main("void *block = malloc(40); free(block); free(block);")
        self.assertEqual((result.returncode, result.kinds[0]), (66, "use-after-free"))


class Locks(InterposedTest):
    def test_a_lock_is_followed_however_it_was_taken(self):
        for take in [
            "tryrdlock(&lock)",
            "trywrlock(&lock)",
            "timedrdlock(&lock, &past)",
            "timedwrlock(&lock, &past)",
            "clockrdlock(&lock, CLOCK_MONOTONIC, &past)",
            "clockwrlock(&lock, CLOCK_MONOTONIC, &past)",
        ]:
            with self.subTest(take):
                flags = [f"-DTAKE=pthread_rwlock_{take}", "-DFORK=fork()"]
                result = self.run_source(HELD_AT_FORK, *flags)
                self.assert_found(result, "lock-held-at-fork", "read-write lock")

    def test_a_fork_with_a_terminal_is_followed(self):
        flags = ["-DTAKE=pthread_rwlock_rdlock(&lock)", "-DFORK=forkpty(&terminal, 0, 0, 0)"]
        self.assert_found(self.run_source(HELD_AT_FORK, *flags), "lock-held-at-fork")


class Signals(InterposedTest):
    def test_a_strict_c_handler_runs_once_and_the_next_crash_is_reported(self):
        result = self.run_source(
            """void note(int number) { write(1, "handled", 7); }
int main(void) {
  if (__sysv_signal(SIGSEGV, note) != SIG_DFL || __sysv_signal(SIGSEGV, note) != note) return 1;
  if (signal(SIGSEGV, SIG_ERR) != SIG_ERR) return 2;
  return *(volatile int *)8;
}"""
        )
        self.assertEqual(result.stdout, "handled")
        self.assertEqual(len(result.findings), 1, result.stderr)
        self.assertIn("read of address 0x8", result.findings[0]["message"])


class Symbols(InterposedTest):
    def test_a_library_with_only_the_old_hash_table_is_recognised(self):
        library = "void dgemm_() {} void zgemm_() {} int lsame_; void dscal_() {}"
        self.build("libold.so", library, "-shared", "-fPIC", "-Wl,--hash-style=sysv")
        source = """int main(void) {
  int n = 6, step = 1;
  double alpha = 2;
  dscal_(&n, &alpha, calloc(5, 8), &step);
}"""
        result = self.run_source(source, "-L.", "-lold", f"-Wl,-rpath,{self.folder}")
        self.assert_found(result, "blas-short-array", "dscal")

    def test_looking_a_routine_up_again_and_again_does_not_use_up_the_stubs(self):
        body = """void *library = dlopen("libblas.so.3", RTLD_NOW);
  double (*first)(int, double *, int) = dlsym(library, "cblas_dasum");
  for (int i = 0; i < 10000; ++i) {
    if (dlsym(library, "cblas_dasum") != first) return 1;
  }
  first(6, calloc(5, 8), 1);"""
        self.assert_found(self.run_main(body), "blas-short-array")

    def test_a_routine_that_nothing_defines_ends_the_program_as_the_loader_would(self):
        self.build("user.so", "void dscal_(); void call() { dscal_(); }", "-shared", "-fPIC")
        source = 'int main() { ((void (*)())dlsym(dlopen("./user.so", RTLD_LAZY), "call"))(); }'
        result = self.run_source(source)
        self.assertEqual(result.returncode, 127)
        self.assertIn("called dscal_, which none of its libraries defines", result.stderr)
