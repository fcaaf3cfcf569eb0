"""Which threads make an OpenMP pool, and which regions of a child would wait for it."""

import os
import unittest

from scenarios import BUILT, Scenarios, library, scenario

ABANDONED = {"kind": "openmp-after-fork"}
MIXED = {"kind": "mixed-openmp"}


def abandoned(runtime):
    return {
        **ABANDONED,
        "message": "a forked child enters a parallel region, and would wait for ever for threads "
        f"that stayed in the parent\n  the runtime is {runtime}",
    }


def cured_by(advice):
    return {
        **ABANDONED,
        "hint": "call omp_pause_resource_all(omp_pause_soft) before the fork, or in the child "
        f"{advice} or use a new thread; setting OMP_NUM_THREADS there does nothing",
    }


def mixed(second, first):
    return {
        **MIXED,
        "message": "a second OpenMP runtime starts a pool of threads\n"
        f"  this one is '{second}.so', loaded at run time\n"
        f"  the first is '{first}.so', loaded at run time",
        "hint": "the pools compete for the processors, and neither sees the other's settings or "
        "locks; build these against one runtime",
    }


class Libgomp(Scenarios):
    PRELUDE = """#include <omp.h>
#include <sys/stat.h>
extern "C" void GOMP_parallel(void (*)(void *), void *, unsigned, unsigned);
extern "C" void GOMP_parallel_start(void (*)(void *), void *, unsigned), GOMP_parallel_end();
void nothing(void *) {}
// 0 stands for the default number of threads.
void region(unsigned threads) { GOMP_parallel(nothing, NULL, threads, 0); }
void abandon_pool() { omp_set_num_threads(2), region(2), follow_child(fork()); }
void use_processors(int count) {
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  for (int i = 0; CPU_COUNT(&set) > count; ++i) CPU_CLR(i, &set);
  MUST(sched_setaffinity(0, sizeof set, &set) == 0);
}
void wait_until_alone() {
  struct stat tasks;
  while (stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3) sched_yield();
}
"""

    @classmethod
    def link_flags(cls):
        return ["-fopenmp"]

    test_the_cure_for_a_default_team = scenario(
        """omp_set_num_threads(2);
        region(0);  // the pool was started here
        region(3);
        follow_child(fork());  // forked here
        follow_child(fork());
        region(0);  // reported""",
        cured_by("call omp_set_num_threads(1)"),
    )
    test_a_region_that_asks_for_threads_gets_them = scenario(
        "abandon_pool(); omp_set_num_threads(1); region(2);", cured_by("ask for one thread")
    )
    test_one_processor_is_no_limit_to_a_fixed_team = scenario(
        "abandon_pool(); use_processors(1); region(2);", ABANDONED
    )
    test_a_dynamic_team_may_need_the_pool = unittest.skipUnless(
        len(os.sched_getaffinity(0)) > 1, "two processors"
    )(scenario("abandon_pool(); use_processors(2); omp_set_dynamic(1); region(2);", ABANDONED))
    test_a_region_that_does_not_need_the_pool_runs = scenario(
        "abandon_pool(); %s;",
        each=[
            "region(1)",
            "omp_set_num_threads(1); region(0)",
            "omp_set_dynamic(1); omp_set_num_threads(1); region(2)",
            "omp_set_dynamic(1); use_processors(1); region(2)",
            "omp_set_max_active_levels(0); region(2)",
            "GOMP_parallel_start(nothing, NULL, 1); region(2); GOMP_parallel_end()",
        ],
    )
    test_the_programs_own_threads_are_in_no_pool = scenario(
        "%s; follow_child(fork()); region(2);",
        each=[
            """GOMP_parallel([](void *) {
              pthread_t thread;
              pthread_create(&thread, NULL, [](void *none) { return pause(), none; }, NULL);
            }, NULL, 1, 0)""",
            "region(2); omp_pause_resource_all(omp_pause_soft); wait_until_alone(); ON(1)",
        ],
    )


class Runtimes(Scenarios):
    """These use stand-ins, in order to have many runtimes, and regions that never hang."""

    PRELUDE = """
void *open(const char *runtime) {
  char path[4096];
  snprintf(path, sizeof path, "$ORIGIN/%s.so", runtime);
  return dlopen(path, RTLD_NOW);
}
void start(const char *runtime, int level = 1) {
  ((void (*)(int))dlsym(open(runtime), "start_worker"))(level);
}
void region(const char *runtime) {
  ((void (*)(Action, void *, unsigned))dlsym(open(runtime), "GOMP_parallel"))([] {}, NULL, 2);
  SAY("ran");
}
"""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for name, functions in {
            "gnu": "LEVEL GNU",
            "gnu2": "LEVEL GNU",
            "llvm": "LEVEL LLVM",
            "llvm_with_gnu": "LEVEL LLVM GNU",
            "only_level": "LEVEL",
            "no_level": "GNU LLVM",
        }.items():
            library(name, "openmp.c", *(f"-D{function}" for function in functions.split()))
        for name in "user", "user2":
            library(name, "openmp_user.c", f"-L{BUILT.name}", "-l:gnu.so", "-Wl,-rpath,$ORIGIN")

    test_each_later_runtime_is_reported_once_beside_the_first = scenario(
        """start("gnu");  // the first started its pool here
        start("gnu"); start("llvm"); start("gnu"); start("llvm");
        start("gnu2");  // reported
        start("gnu2");""",
        mixed("llvm", "gnu"),
        mixed("gnu2", "gnu"),
    )
    test_a_library_with_only_some_of_the_functions_is_no_runtime = scenario(
        'start("gnu"); start("only_level"); start("no_level");'
    )
    test_a_runtime_that_has_been_unloaded_is_no_rival = scenario(
        """open("llvm"); void *gnu = open("gnu");
        ((void (*)(int))dlsym(gnu, "start_worker"))(1); dlclose(gnu); start("llvm");"""
    )

    MIXTURE = 'start("gnu"); start("llvm");'
    test_a_mixture_can_be_skipped = scenario(MIXTURE, skip="openmp")
    test_a_mixture_counts_in_a_librarys_constructor = scenario(MIXTURE, MIXED, is_early=True)

    test_the_library_that_started_the_pool_is_named = scenario(
        """open("user"); open("user2"); ((Action)dlsym(open("user2"), "compute"))();
        follow_child(fork()); region("gnu");""",
        abandoned("'gnu.so', brought by 'user2.so'"),
    )
    test_or_else_the_first_that_needs_the_runtime = scenario(
        'open("user"); open("user2"); start("gnu"); follow_child(fork()); region("gnu");',
        abandoned("'gnu.so', brought by 'user.so'"),
    )
    test_a_thread_has_a_pool_in_each_runtime = scenario(
        'start("gnu"); start("gnu2"); follow_child(fork()); region("%s");',
        MIXED,
        ABANDONED,
        each=["gnu", "gnu2"],
    )
    test_losing_one_pool_does_not_harm_another = scenario(
        'start("gnu"); follow_child(fork()); region("gnu2"); start("gnu2"); region("gnu2");',
        MIXED,
        prints="ran ran",
    )
    test_other_threads_are_no_loss = scenario(
        '%s; follow_child(fork()); region("%s");',
        prints="ran",
        each=[
            ('start("llvm_with_gnu")', "llvm_with_gnu"),
            ('start("gnu", 0)', "gnu"),
            ('start("gnu", 2)', "gnu"),
            ('ON(1, start("gnu"))', "gnu"),
        ],
    )
    test_a_thread_does_not_inherit_the_pool_of_one_that_has_ended = scenario(
        """ON(1, start("gnu")); end_thread(1);
        ON(2, follow_child(fork()); region("gnu"); _exit(0));""",
        prints="ran",
    )
    test_nor_its_stack = scenario(
        """ON(1, start("gnu")); end_thread(1);
        ON(2, start("gnu"));  // the pool was started here
        ON(2, follow_child(fork()); region("gnu"));""",
        ABANDONED,
    )

    LOSS = 'start("gnu"); follow_child(fork()); region("gnu");'
    test_the_child_ends_even_if_errors_do_not_halt = scenario(LOSS, ABANDONED, halts=False)
    test_a_suppressed_region_goes_on = scenario(LOSS, prints="ran", suppress="openmp-after-fork")
    test_a_loss_can_be_skipped = scenario(LOSS, prints="ran", skip="openmp")
    test_it_can_be_skipped_in_a_librarys_constructor = scenario(
        LOSS, prints="ran", skip="openmp", is_early=True
    )
