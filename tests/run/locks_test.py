"""Which waits for a lock are deadlocks, and that the rest end as they do unchecked."""

import concurrent.futures
import json
import os
import subprocess

from tables import TableTest

PRELUDE = """
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <threads.h>
#include <time.h>
pthread_mutex_t a, b, ring[20], many[2000];
pthread_rwlock_t shared;
pthread_barrier_t barrier;
pthread_t other;
sem_t semaphore;
long ring_size;
#define START(function, argument) pthread_create(&other, 0, (void *)function, (void *)(argument))
#define BOTH(function) pthread_barrier_init(&barrier, 0, 2), START(function, 0)
#define JOIN pthread_join(other, 0)
#define TAKE(lock) pthread_mutex_lock(&lock)
#define GIVE(lock) pthread_mutex_unlock(&lock)
#define LEAVE pthread_rwlock_unlock(&shared)
// Longer than the checks wait.
#define LONG_WAIT (&(struct timespec){time(0) + 5})
void meet() { pthread_barrier_wait(&barrier); }
void make_a(int (*set)(), int value) {
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind), set(&kind, value), pthread_mutex_init(&a, &kind);
}
void ticks() { for (;;) usleep(100000); }
void take_a() { TAKE(a); }
void leave() { LEAVE; }
void link_up(long i) { TAKE(ring[i]), meet(), TAKE(ring[(i + 1) % ring_size]); }
void make_ring(int size) {
  pthread_barrier_init(&barrier, 0, 1 + (ring_size = size));
  TIMES(size) START(link_up, (long)i);
  meet();
}
void reads_for_long() { pthread_rwlock_rdlock(&shared), meet(), sleep(4), LEAVE; }
void gives_a_later() { sleep(1), GIVE(a); }
void gives_a_much_later() { sleep(4), GIVE(a); }
void hand_over(pthread_mutex_t *lock) { TAKE(*lock), START(pthread_mutex_unlock, lock), JOIN; }
void posts_later() { sleep(1), sem_post(&semaphore); }
void pass_time(long waits) { waits ? START(posts_later, 0), sem_wait(&semaphore) : sleep(1); }
// These hold a lock through a sleep, or a wait to be woken. Later they hold it while they want b.
void holds_a_twice(long waits) {
  TAKE(a), meet(), pass_time(waits), GIVE(a), meet(), TAKE(a), meet(), TAKE(b);
}
void writes_twice(long waits) {
  pthread_rwlock_wrlock(&shared), meet(), pass_time(waits), LEAVE, meet();
  pthread_rwlock_wrlock(&shared), meet(), TAKE(b);
}
"""
SELF = "a thread waits for a lock that it holds itself"
TWO = "2 threads wait for each other"
GONE = "a thread has ended without releasing a lock"
FIRST_WAIT = "pthread_barrier_init(&barrier, 0, 2), TAKE(b), START(%s, %dL), meet()"

# The first line of each case's finding, if it has one.
CASES = {
    "make_a(pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK); TAKE(a); "
    "CHECK(TAKE(a) == EDEADLK)": None,
    "make_a(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST); START(take_a, 0), JOIN; "
    "CHECK(TAKE(a) == EOWNERDEAD)": None,
    "pthread_rwlock_wrlock(&shared); CHECK(pthread_rwlock_wrlock(&shared) == EDEADLK); "
    "CHECK(pthread_rwlock_rdlock(&shared) == EDEADLK)": None,
    "make_a(pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP); TAKE(a), TAKE(a)": SELF,
    "mtx_lock(&a), mtx_unlock(&a); START(take_a, 0), JOIN; mtx_lock(&a)": GONE,
    "TAKE(a); START(take_a, 0); pthread_exit(0)": GONE,
    "START(ticks, 0); make_ring(14); pause()": "14 threads wait for each other",
    "START(ticks, 0); make_ring(2); TAKE(ring[0])": TWO,
    # Each way of reading counts as a hold, unless it fails or has ended.
    **{
        f"START(ticks, 0); {take}; pthread_rwlock_wrlock(&shared)": SELF
        for take in [
            "pthread_rwlock_tryrdlock(&shared)",
            "pthread_rwlock_timedrdlock(&shared, LONG_WAIT)",
            "pthread_rwlock_rdlock(&shared), pthread_rwlock_rdlock(&shared), LEAVE",
        ]
    },
    "BOTH(reads_for_long), meet(); pthread_rwlock_trywrlock(&shared); "
    "pthread_rwlock_rdlock(&shared), LEAVE; CHECK(pthread_rwlock_wrlock(&shared) == 0)": None,
    "pthread_rwlock_rdlock(&shared); START(leave, 0), JOIN; BOTH(reads_for_long), meet(); "
    "pthread_rwlock_wrlock(&shared)": None,
    # Another thread may release the mutex.
    "TAKE(a); START(gives_a_later, 0); TAKE(a)": None,
    # Once it has, it may take long, however many others are used in that way.
    "hand_over(&a); TIMES(2000) hand_over(many + i); TAKE(a); START(gives_a_much_later, 0); "
    "TAKE(a)": None,
    # A wait with a timeout is no part of a cycle, even for a lock that was waited for before.
    **{
        f"{FIRST_WAIT % ('holds_a_twice', waits)}; TAKE(a), GIVE(a), meet(), meet(); "
        "pthread_mutex_timedlock(&a, LONG_WAIT)": None
        for waits in (0, 1)
    },
    **{
        f"{FIRST_WAIT % ('writes_twice', waits)}; "
        "CHECK(pthread_rwlock_wrlock(&shared) == 0 && LEAVE == 0), meet(), meet(); "
        "pthread_rwlock_timedwrlock(&shared, LONG_WAIT)": None
        for waits in (0, 1)
    },
}


class Locks(TableTest):
    def outcomes(self, codes, settings=""):
        """The lines of each finding, the output and the status. They run together, as many wait."""
        self.build_table(codes, "-pthread", prelude=PRELUDE)
        env = {**os.environ, "TENSAN_OPTIONS": f"symbolizer=none:{settings}"}

        def outcome(number):
            log = self.folder / f"{number}.jsonl"
            command = [self.program, "run", "--json", log, "--timeout", "60", "./table"]
            result = subprocess.run(
                [*command, str(number)], cwd=self.folder, env=env, capture_output=True, text=True
            )
            messages = [json.loads(line)["message"] for line in log.read_text().splitlines()]
            return [each.splitlines() for each in messages], result.stdout, result.returncode

        with concurrent.futures.ThreadPoolExecutor(len(codes)) as pool:
            return list(pool.map(outcome, range(len(codes))))

    def test_each_wait(self):
        for (code, wanted), (found, *rest) in zip(CASES.items(), self.outcomes(list(CASES))):
            with self.subTest(code):
                self.assertEqual([lines[0] for lines in found], [wanted] * bool(wanted))
                self.assertEqual(rest, ["", 66 * bool(wanted)])
                if "make_ring(14)" in code:
                    self.assertEqual(len(found[0]), 1 + 12)

    def test_a_process_that_goes_on_reports_once_and_is_ended_when_all_of_it_waits(self):
        awaits_report = 'while (read(open("1.jsonl", 0), INT(0), 1) < 1) usleep(200000)'
        goes_on = f'{awaits_report}; sleep(2), write(1, "on", 2)'
        codes = ["make_ring(3); JOIN", f"make_ring(3); {goes_on}"]
        found = [(len(found), *rest) for found, *rest in self.outcomes(codes, "halt_on_error=0")]
        self.assertEqual(found, [(1, "", 66), (1, "on", 66)])
