"""The checker's signal handlers and signal stacks stay out of the program's way."""

import signal

from unseen_test import Compared

PRELUDE = """#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#define CRASH (*(volatile int *)8 = 0)
static int descend(int depth) { volatile char frame[256] = {1}; return descend(depth) + *frame; }
static void on_threads(int count, void *(*work)(void *)) {
  pthread_t threads[count];
  for (long i = 0; i < count; ++i) pthread_create(&threads[i], 0, work, (void *)i);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], 0);
}
"""

# Installs each kind of action in each way, and prints what the program can see.
ACTIONS = """static void plain(int number) { printf("plain %d ", number); }
static void detailed(int number, siginfo_t *info, void *context) {
  sigset_t mask;
  sigprocmask(SIG_SETMASK, 0, &mask);
  printf("detailed %d %d %d %d %d %d ", number, info->si_signo, info->si_code, context != 0,
         sigismember(&mask, number), sigismember(&mask, SIGUSR2));
}
static const sighandler_t handlers[] = {plain, (sighandler_t)detailed, SIG_IGN, SIG_DFL, SIG_ERR};
static void show(sighandler_t handler) {
  for (int i = 0; i < 5; ++i) if (handler == handlers[i]) printf("handler %d ", i);
}
static void show_action(const struct sigaction *action) {
  show(action->sa_handler);
  if (action->sa_handler != SIG_DFL)
    printf("%x %d ", action->sa_flags & (SA_SIGINFO | SA_RESETHAND | SA_NODEFER | SA_ONSTACK),
           sigismember(&action->sa_mask, SIGUSR2));
}
static void try(int number, sighandler_t handler) {
  struct sigaction now;
  for (int i = 0; i < 2; ++i) printf("%d ", sigaction(number, 0, &now)), show_action(&now);
  if (handler != SIG_DFL) raise(number);
  printf("%d ", sigaction(number, 0, 0)), sigaction(number, 0, &now), show_action(&now), puts("");
}
int main(void) {
  for (int *number = (int[]){SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGUSR1, SIGTERM, 0};
       *number; ++number) {
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 3; ++j) {
        const int flags[] = {0, SA_RESETHAND, SA_NODEFER | SA_ONSTACK};
        struct sigaction old, wanted = {.sa_handler = handlers[i], .sa_flags = flags[j]};
        if (i == 1) wanted.sa_flags |= SA_SIGINFO, sigaddset(&wanted.sa_mask, SIGUSR2);
        printf("%d ", sigaction(*number, &wanted, &old)), show_action(&old);
        try(*number, handlers[i]);
      }
      if (i == 1) continue;
      show(signal(*number, handlers[i])), try(*number, handlers[i]);
      show(__sysv_signal(*number, handlers[i])), try(*number, handlers[i]);
    }
  }
  printf("%d ", sigaction(SIGKILL, &(struct sigaction){.sa_handler = plain}, 0));
  show(signal(SIGKILL, plain));
}"""


class Handlers(Compared):
    def compile(self, source, *flags, name="program"):
        return self.build(name, PRELUDE + source, "-w", "-pthread", *flags)

    def test_every_action_behaves_and_reads_back_as_it_was_set(self):
        self.assertEqual(self.assert_same(self.compile(ACTIONS)).returncode, 0)

    def test_a_handler_sees_and_leaves_the_mask_that_it_would_unchecked(self):
        source = """#include <setjmp.h>
static jmp_buf place;
static int jumps;
static void show_mask(void) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, 0, &mask);
  for (int i = 1; i < 32; ++i) if (sigismember(&mask, i)) printf("%d ", i);
  puts("");
}
static void handle(int number) { jumps ? _longjmp(place, 1) : show_mask(); }
int main(void) {
  sigset_t none = {0}, all;
  const int numbers[] = {SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV};
  for (volatile int i = 0; i < 5 * 5 * 2 * 2; ++i) {
    struct sigaction action = {handle, .sa_flags = i / 25 % 2 ? SA_NODEFER : 0};
    sigaddset(&action.sa_mask, numbers[i / 5 % 5]), sigaction(numbers[i % 5], &action, 0);
    jumps = i >= 50;
    if (_setjmp(place) == 0) raise(numbers[i % 5]);
    show_mask(), sigprocmask(SIG_SETMASK, &none, 0);
  }
  sigfillset(&all), sigprocmask(SIG_BLOCK, &all, 0), show_mask();
}"""
        self.assertEqual(self.assert_same(self.compile(source)).returncode, 0)

    def test_a_signal_that_a_handler_blocks_waits_for_it_to_return(self):
        source = """static void second(int number, siginfo_t *info, void *unused) {
  printf("%d %d ", number, info->si_code);
}
static void first(int number) { raise(SIGBUS), raise(SIGBUS), raise(SIGFPE), printf("end "); }
int main(void) {
  struct sigaction action = {first}, later = {.sa_sigaction = second, .sa_flags = SA_SIGINFO};
  sigaddset(&action.sa_mask, SIGBUS), sigaction(SIGSEGV, &action, 0);
  sigaction(SIGBUS, &later, 0), sigaction(SIGFPE, &later, 0);
  for (int i = 0; i < 200; ++i) raise(SIGSEGV);
}"""
        self.assertEqual(self.assert_same(self.compile(source)).returncode, 0)

    def test_what_an_earlier_constructor_has_installed_is_kept(self):
        library = """static char room[1 << 16];
static void handle(int number) {
  write(1, (size_t)((char *)&number - room) < sizeof room ? "own" : "not", 3);
}
__attribute__((constructor)) static void install(void) {
  sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, 0);
  sigaction(SIGSEGV, &(struct sigaction){handle, .sa_flags = SA_ONSTACK | SA_RESETHAND}, 0);
}"""
        early = self.compile(library, "-shared", "-fPIC", name="early.so")
        result = self.check(self.compile("int main(void) { CRASH; }", "-Wl,--no-as-needed", early))
        self.assertEqual((result.stdout, result.kinds), ("own", ["crash"]))
        self.assertIn("write to address 0x8", result.findings[0]["message"])

    def test_a_handler_that_restores_the_default_and_raises_gets_one_plain_report(self):
        source = """static void again(int number) { signal(number, SIG_DFL), raise(number); }
int main(int n) { signal(SIGABRT, again), signal(SIGSEGV, again), n > 1 ? abort() : CRASH; }"""
        program = self.compile(source)
        for arguments in ([], ["abort"]):
            result = self.check(program, *arguments)
            self.assertEqual(result.kinds, ["crash"])
            self.assertNotIn("note:", result.stderr)

    def test_with_crashes_skipped_the_default_action_stays(self):
        source = """int main(void) {
  stack_t old;
  if (sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &old) != 0) return 1;
  signal(SIGSEGV, SIG_DFL), CRASH;
}"""
        result = self.check(self.compile(source), flags=["--skip", "crashes"])
        self.assertEqual((result.returncode, result.kinds), (-signal.SIGSEGV, []))

    def test_a_report_survives_a_fault_of_its_own_even_on_a_small_signal_stack(self):
        source = """static void crash(void) {
  *(void **)__builtin_frame_address(0) = (void *)16, CRASH;  // The saved frame pointer.
}
int main(void) {
  size_t size = sysconf(_SC_MINSIGSTKSZ) + 2048;
  char *room = mmap(0, (1 << 20) + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (1 << 20);
  mprotect(room, size, PROT_READ | PROT_WRITE), sigaltstack(&(stack_t){room, 0, size}, 0);
  crash();
}"""
        result = self.check(self.compile(source))
        self.assertEqual((result.returncode, result.kinds), (66, ["crash"]))
        self.assertRegex(result.stderr, r"(?s)in crash .*unwinding the stack failed with SIGSEGV")

    def test_threads_can_each_use_megabytes_of_signal_stack_at_once(self):
        source = """static pthread_barrier_t all;
static __thread char mark;
static void handle(int number) {
  volatile char frame[7 << 20];
  for (long i = sizeof frame - 1; i > 0; i -= 1 << 16) frame[i] = mark;
  pthread_barrier_wait(&all);
  for (long i = sizeof frame - 1; i > 0; i -= 1 << 16) if (frame[i] != mark) _exit(1);
}
static void *work(void *number) { return mark = 1 + (long)number, raise(SIGUSR1), NULL; }
int main(void) {
  pthread_barrier_init(&all, 0, 3);
  sigaction(SIGUSR1, &(struct sigaction){handle, .sa_flags = SA_ONSTACK}, 0);
  on_threads(3, work);
}"""
        script = f"ulimit -s 8192; exec {self.compile(source)}"
        self.assertEqual(self.assert_same("sh", "-c", script).returncode, 0)

    def test_threads_that_come_and_go_use_no_more_memory(self):
        source = """static void *idle(void *unused) { return 0; }
static long pages(void) {
  long count;
  FILE *file = fopen("/proc/self/statm", "r");
  return fscanf(file, "%ld", &count), fclose(file), count;
}
int main(void) {
  on_threads(1, idle), pages();
  long before = pages();
  for (int i = 0; i < 200; ++i) on_threads(1, idle);
  return pages() - before >= 200;
}"""
        self.assertEqual(self.assert_same(self.compile(source)).returncode, 0)

    def test_a_signal_stack_that_is_refused_changes_nothing(self):
        source = """int main(void) {
  static char room[1 << 16];
  stack_t old = {room, 5, 7};
  printf("%d ", sigaltstack(&(stack_t){room, 0, 1}, &old));
  printf("%d %d %zu\\n", errno, old.ss_flags, old.ss_size);
  printf("%d ", sigaltstack(&(stack_t){room, 0, sizeof room}, 0));
  for (int i = 0; i < 2; ++i) printf("%d ", sigaltstack(0, &old)), printf("%zu\\n", old.ss_size);
}"""
        self.assert_same(self.compile(source))

    def test_an_overflow_is_reported_after_the_program_disables_its_signal_stack(self):
        source = """int main(void) {
  static char room[1 << 16];
  sigaltstack(&(stack_t){room, 0, sizeof room}, 0), sigaltstack(&(stack_t){0, SS_DISABLE}, 0);
  descend(0);
}"""
        result = self.check("sh", "-c", f"ulimit -s 256; exec {self.compile(source)}")
        self.assertEqual(result.kinds, ["stack-overflow"])
        self.assertRegex(result.stderr, r"(?s)its stack of 2\d\d KiB.*ulimit -s")
