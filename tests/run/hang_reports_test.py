"""What the reports of hangs say, and which waits get none."""

import json
import signal
import subprocess
import sys
import time

from harness import run_until_warning
from transcripts import TranscriptTest


class HangReports(TranscriptTest):
    prelude = """
#include <semaphore.h>
#include <signal.h>
pthread_mutex_t a, b;
pthread_rwlock_t shared;
pthread_cond_t condition;
pthread_barrier_t barrier;
pthread_once_t once;
pthread_t other;
sem_t semaphore;
#define START(function) pthread_create(&other, 0, (void *(*)(void *))function, 0)
#define BOTH(function) pthread_barrier_init(&barrier, 0, 2), START(function)
void meet() { pthread_barrier_wait(&barrier); }
void take_a() { pthread_mutex_lock(&a); }
void take_b() { pthread_mutex_lock(&b); }
void await_post() { while (sem_wait(&semaphore) != 0) {} }
void post() { sem_post(&semaphore); }
void await_signal() { take_b(), pthread_cond_wait(&condition, &b); }
void b_then_a() { pthread_mutex_lock(&b), meet(), take_a(); }
void reader() { pthread_rwlock_rdlock(&shared), meet(), take_a(); }
void writer() { pthread_rwlock_wrlock(&shared), meet(), take_a(); }
void prints() { take_a(), meet(), puts(""); }
void reads() { pthread_rwlock_rdlock(&shared); }
void writes() { pthread_rwlock_wrlock(&shared); }
int await_any_signal() {
  sigset_t all;
  int number = 0;
  return sigfillset(&all), sigprocmask(SIG_BLOCK, &all, 0), sigwait(&all, &number), number;
}
void again() { pthread_once(&once, again); }
void quit() { _exit(0); }
void hang_up() { kill(getppid(), SIGHUP); }
void idles() { await_post(); }
int is_asleep(int thread) {
  char text[64] = "";
  sprintf(text, "/proc/self/task/%d/stat", thread);
  FILE *file = fopen(text, "r");
  return fgets(text, 64, file), fclose(file), strstr(text, ") S") != 0;
}
int idler;
void serves() { __atomic_store_n(&idler, gettid(), __ATOMIC_SEQ_CST), await_post(); }
void start_idler() {
  pthread_create(&other, 0, (void *(*)(void *))serves, 0);
  while (!__atomic_load_n(&idler, __ATOMIC_SEQ_CST) || !is_asleep(idler)) usleep(1000);
  idler = 0;
}
// Four seconds is longer than the checks wait.
void later(int signal) {
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = signal}, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {4}}, 0);
}
// Only the child returns. The parent sends it the signal later, unless that is 0.
void in_child(int signal) {
  int child = fork(), status;
  if (child == 0) return;
  if (signal) sleep(4), kill(child, signal);
  wait(&status), exit(WEXITSTATUS(status));
}
"""

    def test_a_cycle_shows_each_wait_and_each_lock(self):
        cases = {
            "pthread_mutex_lock(&a); take_a()": """
                error deadlock: a thread waits for a lock that it holds itself
                [thread main took that lock here] pthread_mutex_lock(&a)
                [thread main waits here] void take_a() { pthread_mutex_lock(&a); }
                thread main waits for the mutex at P, which thread main holds
                hint: release the lock before you call code that takes it, or make it a recursive
                  mutex
            """,
            "pthread_mutex_trylock(&a); take_a()": """
                error deadlock: a thread waits for a lock that it holds itself
                [thread main took that lock here] pthread_mutex_trylock(&a)
                [thread main waits here] void take_a() { pthread_mutex_lock(&a); }
                thread main waits for the mutex at P, which thread main holds
                hint: release the lock before you call code that takes it, or make it a recursive
                  mutex
            """,
            "pthread_mutex_lock(&a); BOTH(b_then_a), meet(), take_b()": """
                error deadlock: 2 threads wait for each other
                [thread main took that lock here] pthread_mutex_lock(&a)
                [thread main waits here] void take_b() { pthread_mutex_lock(&b); }
                [thread other took that lock here] void b_then_a() { pthread_mutex_lock(&b), meet(),
                  take_a(); }
                [thread other waits here] void take_a() { pthread_mutex_lock(&a); }
                thread main waits for the mutex at P, which thread other holds
                thread other waits for the mutex at P, which thread main holds
                hint: take these locks in the same order everywhere
            """,
            "START(take_a), pthread_join(other, 0); pthread_mutex_lock(&a)": """
                error deadlock: a thread has ended without releasing a lock
                [thread main waits here] pthread_mutex_lock(&a)
                [thread other took that lock here] void take_a() { pthread_mutex_lock(&a); }
                thread main waits for the mutex at P, which thread other held when it ended
                hint: release the lock on every path out of that thread, cancellation included
            """,
            "pthread_mutex_lock(&a); START(take_a), pthread_join(other, 0)": """
                error deadlock: 2 threads wait for each other
                [thread main took that lock here] pthread_mutex_lock(&a)
                [thread main waits here] START(take_a), pthread_join(other, 0)
                [thread other waits here] void take_a() { pthread_mutex_lock(&a); }
                thread main waits for thread other to end
                thread other waits for the mutex at P, which thread main holds
                hint: release the lock before you wait for the thread to end
            """,
            "reads(); pthread_rwlock_wrlock(&shared)": """
                error deadlock: a thread waits for a lock that it holds itself
                [thread main took that lock here] void reads() { pthread_rwlock_rdlock(&shared); }
                [thread main waits here] pthread_rwlock_wrlock(&shared)
                thread main waits to write-lock the lock at P, which thread main holds
                hint: release the lock before you call code that takes it
            """,
            "pthread_mutex_lock(&a); BOTH(reader), meet(), pthread_rwlock_wrlock(&shared)": """
                error deadlock: 2 threads wait for each other
                [thread main took that lock here] pthread_mutex_lock(&a)
                [thread main waits here] BOTH(reader), meet(), pthread_rwlock_wrlock(&shared)
                [thread other took that lock here] void reader() { pthread_rwlock_rdlock(&shared),
                  meet(), take_a(); }
                [thread other waits here] void take_a() { pthread_mutex_lock(&a); }
                thread main waits to write-lock the lock at P, which thread other holds
                thread other waits for the mutex at P, which thread main holds
                hint: take these locks in the same order everywhere
            """,
            "pthread_mutex_lock(&a); BOTH(writer), meet(), reads()": """
                error deadlock: 2 threads wait for each other
                [thread main took that lock here] pthread_mutex_lock(&a)
                [thread main waits here] void reads() { pthread_rwlock_rdlock(&shared); }
                [thread other took that lock here] void writer() { pthread_rwlock_wrlock(&shared),
                  meet(), take_a(); }
                [thread other waits here] void take_a() { pthread_mutex_lock(&a); }
                thread main waits to read-lock the lock at P, which thread other holds
                thread other waits for the mutex at P, which thread main holds
                hint: take these locks in the same order everywhere
            """,
            "flockfile(stdout); BOTH(prints), meet(), pthread_mutex_lock(&a)": """
                error deadlock: 2 threads wait for each other
                [thread main waits here] BOTH(prints), meet(), pthread_mutex_lock(&a)
                [thread other took that lock here] void take_a() { pthread_mutex_lock(&a); }
                [thread other waits here] void prints() { take_a(), meet(), puts(""); }
                thread main waits for the mutex at P, which thread other holds
                thread other waits for the lock of a stream, which thread main holds
                hint: take these locks in the same order everywhere
            """,
            "pthread_mutex_lock(&a); in_child(0), take_a()": """
                error deadlock: a thread waits for a lock that it holds itself
                [thread main took that lock here] pthread_mutex_lock(&a)
                [thread main waits here] void take_a() { pthread_mutex_lock(&a); }
                thread main waits for the mutex at P, which thread main holds
                hint: release the lock before you call code that takes it, or make it a recursive
                  mutex
            """,
            "signal(SIGURG, quit); again()": """
                error deadlock: a one-time initialisation waits for itself to end
                [] void again() { pthread_once(&once, again); }
                hint: do not use the same once flag inside pthread_once or std::call_once
            """,
        }
        self.verify_transcripts(cases)

    def test_a_standstill_shows_every_thread(self):
        cases = {
            "sem_wait(&semaphore)": """
                warning deadlock: every thread waits without a timeout, and nothing is left that
                  could wake one
                [thread main waits here] sem_wait(&semaphore)
                hint: unless the process is meant to idle until it is killed, look for a wake-up
                  that came too early or was never sent, or a task that waits for one behind it
            """,
            "TIMES(3) START(idles); await_signal()": """
                warning deadlock: every thread waits without a timeout, and nothing is left that
                  could wake one
                [thread main waits here] void await_signal() { take_b(),
                  pthread_cond_wait(&condition, &b); }
                [thread other waits here, and 2 more like it] void await_post() { while
                  (sem_wait(&semaphore) != 0) {} }
                hint: unless the process is meant to idle until it is killed, look for a wake-up
                  that came too early or was never sent, or a task that waits for one behind it
            """,
            "take_a(); START(take_a), await_post()": """
                error deadlock: every thread waits without a timeout, and nothing is left that could
                  wake one
                [thread main waits here] void await_post() { while (sem_wait(&semaphore) != 0) {} }
                [thread other waits here] void take_a() { pthread_mutex_lock(&a); }
                thread other waits for the mutex at P, which thread main holds
                hint: release that lock before you wait for another thread
            """,
            "signal(SIGSEGV, quit), signal(SIGPIPE, quit), signal(SIGCHLD, quit); await_post()": """
                warning deadlock: every thread waits without a timeout, and nothing is left that
                  could wake one
                [thread main waits here] void await_post() { while (sem_wait(&semaphore) != 0) {} }
                hint: unless the process is meant to idle until it is killed, look for a wake-up
                  that came too early or was never sent, or a task that waits for one behind it
            """,
        }
        self.verify_transcripts(cases)

    def test_a_wait_after_a_fork_shows_the_lost_threads(self):
        cases = {
            "start_idler(); in_child(0), await_signal()": """
                warning wait-after-fork: a forked child waits without a timeout, and the thread that
                  could have woken it did not survive the fork
                [] void await_signal() { take_b(), pthread_cond_wait(&condition, &b); }
                [forked here] int child = fork(), status
                [thread other was here at the fork] void await_post() { while (sem_wait(&semaphore)
                  != 0) {} }
                [thread other was started here] pthread_create(&other, 0, (void *(*)(void *))serves,
                  0)
                hint: reset the pool or the lock in a pthread_atfork handler for the child, or fork
                  before starting threads, or only exec in the child
            """,
            "TIMES(3) start_idler(); in_child(0), START(idles), sem_wait(&semaphore)": """
                warning wait-after-fork: a forked child waits without a timeout, and the 3 threads
                  that could have woken it did not survive the fork
                [] in_child(0), START(idles), sem_wait(&semaphore)
                [forked here] int child = fork(), status
                [thread other waits here] void await_post() { while (sem_wait(&semaphore) != 0) {} }
                [thread other was here at the fork, and 2 more like it] void await_post() { while
                  (sem_wait(&semaphore) != 0) {} }
                [thread other was started here] pthread_create(&other, 0, (void *(*)(void *))serves,
                  0)
                hint: reset the pool or the lock in a pthread_atfork handler for the child, or fork
                  before starting threads, or only exec in the child
            """,
            "signal(SIGTERM, quit); start_idler(); in_child(0), await_signal()": """
                warning wait-after-fork: a forked child waits without a timeout, and the thread that
                  could have woken it did not survive the fork
                [] void await_signal() { take_b(), pthread_cond_wait(&condition, &b); }
                [forked here] int child = fork(), status
                [thread other was here at the fork] void await_post() { while (sem_wait(&semaphore)
                  != 0) {} }
                [thread other was started here] pthread_create(&other, 0, (void *(*)(void *))serves,
                  0)
                hint: reset the pool or the lock in a pthread_atfork handler for the child, or fork
                  before starting threads, or only exec in the child
            """,
        }
        self.verify_transcripts(cases)

    def test_a_wait_that_can_end_is_left_alone(self):
        cases = {
            "signal(SIGALRM, post), alarm(4); await_post()": "",
            "signal(SIGCHLD, post); if (fork() == 0) sleep(4), quit(); await_post()": "",
            "signal(SIGUSR1, post); start_idler(); in_child(0), later(SIGUSR1), await_post()": "",
            "start_idler(); in_child(0), signal(SIGHUP, quit), later(SIGHUP), await_signal()": "",
            "signal(SIGHUP, quit); if (!fork()) sleep(4), hang_up(), quit(); idles()": "",
            "signal(SIGRTMAX, post), later(SIGRTMAX); await_post()": "",
            "start_idler(); in_child(0), signal(SIGRTMAX, quit), "
            "later(SIGRTMAX), await_signal()": "",
            "alarm(4); await_post()": """
                status -14
            """,
            "later(SIGTERM); await_post()": """
                status -15
            """,
            "start_idler(); in_child(SIGKILL), await_post()": "",
            "START(idles); sleep(4)": "",
            "reads(); START(writes), sleep(4), pthread_rwlock_unlock(&shared)": "",
            "signal(SIGURG, post), later(SIGURG); await_post()": "",
            "later(SIGURG); CHECK(await_any_signal() == SIGURG)": "",
            "take_a(); START(take_a), sleep(4), pthread_mutex_unlock(&a)": "",
        }
        self.verify_transcripts(cases)

    def test_a_wait_that_keeps_pythons_lock_names_the_thread_that_needs_it(self):
        script = """import ctypes, threading, time
library = ctypes.PyDLL(None)
first, second = (ctypes.create_string_buffer(64) for _ in range(2))
def spin():
    while True: time.sleep(0.001)
threading.Thread(target=spin).start()
library.pthread_mutex_lock(second)
"""
        # Ctrl-C would end the first of these waits.
        waits = {"warning": "sem_wait(first)", "error": "pthread_cond_wait(first, second)"}
        for severity, wait in waits.items():
            log = self.folder / f"{severity}.jsonl"
            log.touch()
            command = [self.program, "run", "--json", log, "--timeout", "60", sys.executable]
            run_until_warning([*command, "-c", f"{script}library.{wait}"], log, True)
            finding = json.loads(log.read_text())
            holder = f"thread {finding['pid']} waits while it holds Python's interpreter lock"
            self.assertRegex(finding["message"], rf"^{holder}, which thread \d+ needs$")
            self.assertEqual((finding["kind"], finding["severity"]), ("deadlock", severity))
            self.assertIn("release the interpreter lock", finding["hint"])

    def test_python_may_idle_until_ctrl_c(self):
        script = """import multiprocessing, queue, threading
forking = multiprocessing.get_context("fork")
def start(kind, function):
    worker = kind(target=function, daemon=True)
    return worker.start() or worker
try:
    print(flush=True), {}
except KeyboardInterrupt:
    pass
"""
        runs = {
            wait: subprocess.Popen(
                [self.program, "run", "--", sys.executable, "-c", script.format(wait)],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            for wait in (
                "threading.Event().wait()",
                "start(threading.Thread, threading.Event().wait).join()",
                "start(threading.Thread, queue.Queue().get).join()",
                "start(threading.Thread, queue.Queue().get), queue.Queue().get()",
                "start(forking.Process, (event := forking.Event()).wait).join()",
                "forking.Pool(2), threading.Event().wait()",
            )
        }
        for run in runs.values():
            run.stdout.readline()
        time.sleep(5)  # Longer than the checks wait when nothing is at work.
        for wait, run in runs.items():
            with self.subTest(wait):
                run.send_signal(signal.SIGINT)
                self.assertIn("tensan: 0 errors, 0 warnings", run.communicate(timeout=100)[1])
                self.assertEqual(run.returncode, 0)

    def test_the_checks_can_be_left_out(self):
        cases = {
            "signal(SIGALRM, quit), alarm(4); take_a(), take_a()": "",
        }
        self.verify_transcripts(cases, "--skip", "hangs")
        code = "start_idler(); in_child(0), later(SIGKILL), await_post()"
        self.verify_transcripts({code: ""}, "--skip", "fork")
