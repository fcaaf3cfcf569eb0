"""The checker knows which threads a process has, and does not disturb them or their forks."""

from scenarios import Scenarios, scenario

OTHER_THREADS = {"kind": "env-write-at-fork"}


def overflow(size):
    return {
        "kind": "stack-overflow",
        "message": f"SIGSEGV in thread T1 'Stacks': it overflowed its stack of {size}",
    }


class Lifetimes(Scenarios):
    PRELUDE = """#include <limits.h>
pthread_rwlock_t rw;
// This is reported if the checker believes that there is another thread.
void fork_with_handler() {
  pthread_atfork([] { setenv("MODE", "1", 1); }, NULL, NULL);
  follow_parent(fork());
}
// Runs the action in that round of this thread's key destructors.
void in_destructor(int round, Action action) {
  static pthread_key_t key;
  static int rounds_left = round;
  static Action last = action;
  pthread_key_create(&key, [](void *set) {
    --rounds_left == 0 ? last() : (void)pthread_setspecific(key, set);
  });
  pthread_setspecific(key, &key);
}
const int kLast = PTHREAD_DESTRUCTOR_ITERATIONS;
void use_lock() { pthread_rwlock_rdlock(&rw), pthread_rwlock_unlock(&rw); }
"""

    test_the_main_thread_counts = scenario(
        "ON(1, fork_with_handler());", OTHER_THREADS, skip="crashes", is_early=True
    )
    test_a_thread_that_could_not_start_does_not_count = scenario(
        """pthread_t thread; pthread_attr_t huge;
        pthread_attr_init(&huge), pthread_attr_setstacksize(&huge, 1L << 60);
        MUST(pthread_create(&thread, &huge, [](void *none) { return none; }, NULL) != 0);
        fork_with_handler();"""
    )
    test_a_thread_is_followed_through_its_destructors = scenario(
        """ON(1, in_destructor(kLast - 1, [] { pthread_rwlock_rdlock(&rw);
          ON(2, follow_child(fork()); pthread_rwlock_wrlock(&rw)); }));
        end_thread(1);""",
        {"kind": "lock-held-at-fork"},
    )
    test_what_its_last_destructor_does_cannot_keep_it_alive = scenario(
        "ON(1, %s; in_destructor(kLast, [] { %s; })); end_thread(1); fork_with_handler();",
        each=[("", "use_lock()"), ("use_lock()", "use_lock()"), ("", "follow_parent(fork())")],
    )
    test_its_last_destructor_still_sees_the_other_threads = scenario(
        "ON(1, in_destructor(kLast, fork_with_handler)); end_thread(1);", OTHER_THREADS
    )
    test_a_child_of_its_last_destructor_is_alone = scenario(
        """ON(1, in_destructor(kLast, [] { follow_child(fork()); fork_with_handler(); _exit(0); }));
        end_thread(1);"""
    )


class Stacks(Scenarios):
    PRELUDE = """#include <sys/mman.h>
#include <sys/syscall.h>
void run_thread(Action action, size_t stack_kib, size_t guard_kib) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_kib << 10);
  pthread_attr_setguardsize(&attributes, guard_kib << 10);
  const auto start = [](void *action) -> void * {
    SAY("@%d=T1", gettid());
    return ((Action)action)(), nullptr;
  };
  pthread_create(&thread, &attributes, start, (void *)action), pthread_join(thread, NULL);
}
char *stack_bottom() {
  pthread_attr_t attributes;
  void *bottom;
  size_t size;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &bottom, &size);
  return (char *)bottom;
}
void recurse() { recurse(); }
// Makes a frame that reaches the readable memory below the guard, and then touches the guard's top.
void leap_over_guard() {
  char *const bottom = stack_bottom(), *const below = bottom - (128 << 10);
  MUST(mprotect(below, 64 << 10, PROT_READ | PROT_WRITE) == 0);
  char *const frame = (char *)alloca((char *)&bottom - below - (32 << 10));
  *(volatile char *)(bottom - 1) = *frame;
}
bool has_signal_stack() {
  stack_t stack;
  return syscall(SYS_sigaltstack, NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE);
}
"""

    test_an_overflow_is_told_from_the_threads_own_attributes = scenario(
        "run_thread(%s, 256, 128);",
        overflow("256 KiB"),
        each=["recurse", "leap_over_guard"],
    )
    test_or_from_the_default_ones = scenario(
        """pthread_attr_t defaults;
        pthread_attr_init(&defaults), pthread_attr_setstacksize(&defaults, 512 << 10);
        pthread_setattr_default_np(&defaults);
        run_on(1, recurse);""",
        overflow("512 KiB"),
    )
    test_a_thread_gets_no_signal_stack_if_crashes_are_skipped = scenario(
        "ON(1, MUST(!has_signal_stack()));", skip="crashes"
    )


class ModuleWalks(Scenarios):
    """A child must not inherit the loader's lock from a thread that was searching the modules."""

    PRELUDE = 'void walk() { dlsym(RTLD_DEFAULT, "dgemm_"); }\n'
    STALLED = "ON(1, park_in_next_walk(); walk());"
    FORK_AGAIN = "TIMED(follow_parent(fork()));"
    FORKS = ["fork", "_Fork"]

    test_a_fork_waits_for_a_walk = scenario(
        STALLED + "AFTER_MS(200, resume(1)); TIMED(follow_parent(%s())); ON(1, walk());",
        prints="200ms",
        each=FORKS,
    )
    test_but_not_for_ever = scenario(
        STALLED + "TIMED(follow_parent(%s())); resume(1); ON(1, walk());" + FORK_AGAIN,
        prints="1000ms 0ms",
        each=FORKS,
    )
    test_the_child_forgets_the_walk = scenario(
        STALLED + "TIMED(follow_child(%s())); ON(2, walk());" + FORK_AGAIN,
        prints="1000ms 0ms",
        each=FORKS,
    )
