"""What the checker knows of the BLAS calls in progress, at a fork and at a crash."""

import sys

from harness import RunTest
from scenarios import Scenarios, library, scenario

BLAS = """#include <setjmp.h>
extern "C" {
extern int blas_threading, blas_threads;
extern Action in_routine, in_fork_handler;
void dgemm_(...), dger_(...), exec_blas(Action);
}
double a[1 << 16], b[1 << 16], c[1 << 16], one = 1;
// Each of these runs `action` in the middle of the call.
void gemm(int m, int n, Action action) {
  int k = 128;
  in_routine = action, dgemm_("N", "N", &m, &n, &k, &one, a, &m, b, &k, &one, c, &m);
}
void large_call(Action action) { gemm(200, 200, action); }
void small_call(Action action) { gemm(2, 2, action); }
void large_ger(Action action) {
  int n = 250, step = 1;
  in_routine = action, dger_(&n, &n, &one, a, &step, b, &step, c, &n);
}
void nothing() {}
void park_in_pool() { exec_blas(park); }
void crash() { *(volatile int *)8 = 0; }
jmp_buf way_out;
"""

LARGE_CALL = (
    "dgemm with transa='N' transb='N' m=200 n=200 k=128 lda=200 ldb=128 ldc=200 "
    "a=ADDRESS b=ADDRESS c=ADDRESS"
)
CALLER = "that call was made here"


def hang(message, routine):
    return {
        "kind": "fork-during-blas",
        "message": f"{message}\n  OpenBLAS stops its threads for a fork even while they are "
        "computing, and then one side waits for ever",
        "routine": routine,
        "hint": "keep BLAS calls out of forks with a lock that a pthread_atfork handler takes, or "
        "use posix_spawn, or set OPENBLAS_NUM_THREADS=1",
    }


def forks_inside(routine):
    name = routine or "BLAS call"
    return hang(f"the process forks while thread T1 is inside a multithreaded {name}", routine)


def crash(thread, more="", labels=()):
    return {
        "kind": "crash",
        "message": f"SIGSEGV in thread {thread} 'Activity': write to address ADDRESS "
        f"(a null pointer){more}",
        "labels": ["", *labels],
    }


def openblas():
    return library("openblas", "openblas.c")


class Activity(Scenarios):
    PRELUDE = BLAS

    @classmethod
    def link_flags(cls):
        return [openblas()]

    test_a_large_call_is_sure_to_use_the_pool = scenario(
        """ON(1, large_call(park));  // that call was made here
        follow_parent(fork());  // reported""",
        forks_inside("dgemm"),
    )
    test_a_call_counts_from_its_first_use_of_the_pool_to_its_end = scenario(
        """ON(1, small_call([] { exec_blas(nothing); park(); })); follow_parent(fork());""",
        forks_inside("dgemm"),
    )
    test_an_unknown_routine_counts_while_the_pool_has_work = scenario(
        """ON(1, large_call(nothing));
        ON(1, exec_blas(park));  // that call was made here
        follow_parent(fork());""",
        forks_inside(None),
    )
    test_a_fork_that_cannot_hang_is_left_alone = scenario(
        "%s; follow_parent(fork());",
        each=[
            "ON(1, large_call(nothing))",
            "ON(1, exec_blas(nothing))",
            "ON(1, gemm(199, 201, park))",
            "ON(1, large_ger(park))",
            "blas_threads = 1; ON(1, large_call(park))",
            "blas_threading = 2; ON(1, large_call(park_in_pool))",
            "ON(1, if (!setjmp(way_out)) large_call([] { longjmp(way_out, 1); }))",
            "ON(1, try { large_call([] { throw 1; }); } catch (int) {})",
            "ON(1, large_call(park)); pthread_atfork([] { resume(1); }, NULL, NULL)",
            "ON(1); in_fork_handler = [] { large_call(nothing); }",
            "ON(1); blas_threading = 2; in_fork_handler = [] { ON(1, exec_blas(nothing)); }",
        ],
    )
    test_a_call_may_not_start_while_the_pool_is_being_stopped = scenario(
        """ON(1); in_fork_handler = [] {
          ON(1, large_call(nothing));  // reported
        };
        follow_parent(fork());  // the fork is here""",
        hang("a multithreaded dgemm starts while another thread is forking", "dgemm"),
    )
    test_it_may_start_after_the_fork = scenario(
        "ON(1); %s(fork()); ON(2, large_call(nothing));", each=["follow_parent", "follow_child"]
    )
    test_it_can_be_skipped = scenario(
        "ON(1, large_call(park)); follow_parent(fork());", skip="fork"
    )

    test_a_crash_in_the_pool_shows_the_call = scenario(
        """ON(1, large_call(park));  // that call was made here
        ON(2, crash());""",
        crash("T2", f"\n  while thread T1 is in a multithreaded call of {LARGE_CALL}", [CALLER]),
    )
    test_an_unknown_routine_has_only_a_stack = scenario(
        "ON(1, exec_blas(park)); crash();", crash("P0", labels=[CALLER])
    )
    test_a_thread_that_crashes_in_its_own_call_shows_only_that = scenario(
        "ON(1, small_call(park_in_pool)); large_call(crash);",
        crash("P0", f"\n  in a call of {LARGE_CALL}"),
    )
    test_a_call_that_is_over_or_in_the_parent_is_not_shown = scenario(
        "%s; ON(2, crash());",
        crash("T2"),
        skip="fork",
        each=[
            "ON(1, large_call(nothing))",
            "ON(1, large_call(park)); follow_child(fork())",
            "ON(2, if (!setjmp(way_out)) large_call([] { longjmp(way_out, 1); }))",
        ],
    )
    test_an_exception_that_nothing_catches_has_not_left_the_call = scenario(
        "large_call([] { throw 1; });",
        {
            "kind": "crash",
            "message": "SIGABRT in thread P0 'Activity': the program aborted\n"
            f"  in a call of {LARGE_CALL}",
        },
    )


class Python(RunTest):
    SCRIPT = """import ctypes, os, sys, threading
in_pool = threading.Event()
work = ctypes.CFUNCTYPE(None)(lambda: (in_pool.set(), threading.Event().wait()))
def compute(): ctypes.CDLL(sys.argv[1]).exec_blas(work)
threading.Thread(target=compute, daemon=True).start()
in_pool.wait()
"""

    def test_the_other_threads_python_frames_are_shown(self):
        for ending, kind in [("os.fork()", "fork-during-blas"), ("ctypes.string_at(8)", "crash")]:
            with self.subTest(kind):
                command = [sys.executable, "-Sc", self.SCRIPT + ending, openblas()]
                result = self.check(*command, env={"TENSAN_OPTIONS": "symbolizer=none"})
                self.assertEqual(result.kinds, [kind], result.stderr)
                native, python = (s for s in result.findings[0]["stacks"] if s["label"] == CALLER)
                self.assertIn("compute", [frame["function"] for frame in python["frames"]])
