"""Ctrl-\\ shows every stack and disturbs nothing, and a pool's reports are folded."""

import os
import pty
import re
import signal
import subprocess
import sys
import time

from harness import RunTest

# Each process says when it is ready, and then waits for the end of its input.
FAMILY = """import os, signal, sys, threading
def serve():
    os.write(1, b"ready\\n")
    os.read(0, 1)
def work():
    serve()
def help_out():
    has_started.set()
    threading.Event().wait()
if sys.argv[1:]:
    signal.signal(signal.SIGQUIT, lambda *_: os.write(1, b"handled\\n"))
for _ in range(3):
    if os.fork() == 0:
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        work(), os._exit(0)
has_started = threading.Event()
threading.Thread(target=help_out, daemon=True).start()
has_started.wait()
serve()
sys.exit(any(os.wait()[1] for _ in range(3)))
"""

POOL = """import concurrent.futures, multiprocessing, warnings
warnings.simplefilter("ignore")
helpers = concurrent.futures.ThreadPoolExecutor(1)
helpers.submit(int).result()
def task(number):
    return helpers.submit(abs, number).result()
multiprocessing.get_context("fork").Pool(8).map(task, range(8), 1)
"""

WAITS = """#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
static void *deaf(void *unused) { for (;;) pause(); }
int main(void) {
  sigset_t all, old;
  pthread_t thread;
  sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, &old);
  pthread_create(&thread, 0, deaf, 0), pthread_sigmask(SIG_SETMASK, &old, 0);
  while (system("! grep -L 'State:.S' /proc/$PPID/task/*/status | grep -qv task/$PPID/")) {}
  write(1, "ready\\n", 6);
  return poll(&(struct pollfd){0, POLLIN}, 1, -1) != 1;
}"""

# The launcher's request can arrive just as a thread enters sigwait. To make that certain, this
# takes the request with a handler of its own, and queues it again along with every signal.
COLLIDES = """#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
int __sigaction(int, const struct sigaction *, struct sigaction *);
static siginfo_t request;
static volatile int has_request;
static void take(int number, siginfo_t *info, void *unused) { request = *info, has_request = 1; }
int main(void) {
  struct sigaction own = {.sa_sigaction = take, .sa_flags = SA_SIGINFO}, checkers;
  __sigaction(SIGURG, &own, &checkers);
  write(1, "ready\\n", 6);
  while (!has_request) usleep(1000);
  sigset_t all;
  sigfillset(&all), sigdelset(&all, SIGKILL), sigdelset(&all, SIGSTOP), sigdelset(&all, SIGCONT);
  sigprocmask(SIG_BLOCK, &all, 0), __sigaction(SIGURG, &checkers, 0);
  syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGURG, &request);
  for (int number = 1; number < NSIG; ++number)
    if (sigismember(&all, number) == 1) kill(getpid(), number);
  sigset_t urgent;
  sigemptyset(&urgent), sigaddset(&urgent, SIGURG);
  struct timespec no_wait = {0};
  if (sigtimedwait(&urgent, 0, &no_wait) == SIGURG) sigdelset(&all, SIGURG);
  for (int number; (number = sigtimedwait(&all, 0, &no_wait)) > 0;) sigdelset(&all, number);
  for (int number = 1; number < NSIG; ++number)
    if (sigismember(&all, number) == 1) printf("lost %d\\n", number);
}"""

# Each thread is part of the way through a transfer when "ready" is written.
TRANSFERS = """#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>
enum { kSize = 1 << 22, kWrites = 5, kCalls = 8 };
static char data[kSize], copies[kCalls][kSize];
static int ends[kCalls][2];
static void *transfer(void *call) {
  int fd = ends[(long)call][0];
  char *own = (long)call < kWrites ? data : copies[(long)call];
  struct iovec parts[] = {{own, 7}, {own + 7, kSize - 16}, {own, 0}, {own + kSize - 9, 9}};
  struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
  switch ((long)call) {
    case 0: return (void *)write(fd, own, kSize);
    case 1: return (void *)writev(fd, parts, 4);
    case 2: return (void *)send(fd, own, kSize, 0);
    case 3: return (void *)sendto(fd, own, kSize, 0, 0, 0);
    case 4: return (void *)sendmsg(fd, &message, 0);
    case 5: return (void *)recv(fd, own, kSize, MSG_WAITALL);
    case 6: return (void *)recvfrom(fd, own, kSize, MSG_WAITALL, 0, 0);
    default: return (void *)recvmsg(fd, &message, MSG_WAITALL);
  }
}
static void *run(void *call) {
  void *result = transfer(call);
  return shutdown(ends[(long)call][0], SHUT_RDWR), result;
}
int main(void) {
  pthread_t threads[kCalls];
  for (int i = 0; i < kSize; ++i) data[i] = i % 251;
  for (long i = 0; i < kCalls; ++i) {
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends[i]), pthread_create(&threads[i], 0, run, (void *)i);
    i < kWrites ? recv(ends[i][1], copies[i], 1, 0) : send(ends[i][1], data, kSize / 2, 0);
  }
  write(1, "ready\\n", 6), getchar();
  for (long i = 0, result; i < kCalls; ++i) {
    i < kWrites ? recv(ends[i][1], copies[i] + 1, kSize - 1, MSG_WAITALL)
                : send(ends[i][1], data + kSize / 2, kSize / 2, MSG_NOSIGNAL);
    pthread_join(threads[i], (void **)&result);
    puts(result == kSize && memcmp(copies[i], data, kSize) == 0 ? "whole" : "cut short");
  }
}"""

NESTED = """#include <unistd.h>
#include <future>
void serve() { char letter; write(1, "ready\\n", 6), read(0, &letter, 1); }
int main() { std::packaged_task<void()> task(serve); task(); }"""


class Stacks(RunTest):
    def start(self, *command, ready=1, stdin=subprocess.PIPE, prefix=()):
        self.log = self.folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, self.program, "run", "--", *command],
                cwd=self.folder,
                stdin=stdin,
                stdout=log,
                stderr=log,
                start_new_session=not prefix,
                preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_DFL),
            )
        self.addCleanup(self.process.communicate)
        self.addCleanup(self.process.kill)
        self.await_text("ready", ready)

    def await_text(self, pattern, times=1):
        deadline = time.monotonic() + 100
        while len(re.findall(pattern, self.log.read_text())) < times:
            is_waiting = self.process.poll() is None and time.monotonic() < deadline
            self.assertTrue(is_waiting, self.log.read_text())
            time.sleep(0.02)

    def finish(self):
        self.process.communicate(timeout=100)
        text = self.log.read_text()
        self.assertEqual(self.process.returncode, 0, text)
        self.assertIn("tensan: 0 errors, 0 warnings", text)
        return text

    def await_family(self, times=1):
        self.await_text(r"in help_out ", times)
        self.await_text(r"in work ", times)
        self.await_text(r"more process(es have| has) the same stacks", times)

    def test_the_terminal_key_shows_every_process_each_time(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        self.start(sys.executable, "-c", FAMILY, ready=4, stdin=terminal, prefix=["setsid", "-c"])
        for times in (1, 2):
            os.write(keyboard, b"\x1c")
            self.await_family(times)
        os.write(keyboard, b"abc\n")
        self.finish()

    def test_a_program_that_handles_the_signal_gets_it_once(self):
        for send in (os.kill, os.killpg):
            with self.subTest(send):
                self.start(sys.executable, "-c", FAMILY, "handle", ready=4)
                send(self.process.pid, signal.SIGQUIT)
                self.await_family()
                self.assertEqual(self.finish().count("handled\n"), 1)

    def test_a_wait_is_not_cut_short_and_a_thread_that_blocks_signals_is_shown(self):
        self.start(self.build("waits", WAITS, "-w", "-pthread"))
        os.killpg(self.process.pid, signal.SIGQUIT)
        self.await_text("in main ")
        self.assertIn("in deaf ", self.finish())

    def test_a_transfer_is_not_cut_short(self):
        self.start(self.build("transfers", TRANSFERS, "-w", "-pthread"))
        for times in (1, 2):
            os.killpg(self.process.pid, signal.SIGQUIT)
            self.await_text("in main ", times)
        self.assertEqual(re.findall("(?m)^(?:whole|cut short)$", self.finish()), ["whole"] * 8)

    def test_a_request_that_sigwait_takes_costs_the_program_no_signal(self):
        self.start(self.build("collides", COLLIDES, "-w"))
        self.process.send_signal(signal.SIGQUIT)
        text = self.finish()
        self.assertIn("in main ", text)
        self.assertNotIn("lost", text)

    def test_library_frames_between_the_programs_own_are_folded(self):
        self.start(self.build("nested", NESTED, "-pthread", language="c++"))
        os.killpg(self.process.pid, signal.SIGQUIT)
        self.await_text("in main ")
        folded = r"in serve\(\) \S+\n +\.\.\. \d+ frames of the runtime\n"
        text = self.finish()
        self.assertRegex(text, folded)
        self.assertNotIn("std::", text)

    def test_installed_code_is_not_called_the_users_own(self):
        command = ["--timeout", "3", "--", sys.executable, "-m", "json.tool"]
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        report = self.tensan("run", *command, stdin=reader).stderr
        self.assertIn("tensan: hang", report)
        self.assertNotIn("in your code", report)

    def test_a_quit_from_inside_the_run_still_kills(self):
        script = "ulimit -c 0; env --default-signal sh -c 'kill -QUIT $$'; echo $?"
        self.assertEqual(self.check("sh", "-c", script).stdout, "131\n")
        code = "import signal, subprocess as s; signal.signal(3, signal.SIG_DFL); "
        code += "p = s.Popen('echo; exec cat', shell=True, stdin=s.PIPE, stdout=s.PIPE); "
        code += "p.stdout.read(1); p.send_signal(3); print(p.wait())"
        result = self.check("sh", "-c", 'ulimit -c 0; exec "$@"', "sh", sys.executable, "-c", code)
        self.assertEqual(result.stdout, "-3\n")

    def test_a_hang_in_eight_workers_is_shown_once(self):
        (self.folder / "pool.py").write_text(POOL)
        self.start(sys.executable, "pool.py", ready=0)
        self.await_text(r"more process(es have| has) the same wait-after-fork")
        os.killpg(self.process.pid, signal.SIGKILL)
        lines = self.log.read_text().splitlines()
        self.assertEqual(sum("WARNING" in line for line in lines), 1, lines)
        self.assertRegex(lines[2], r"in your code: .*pool.py:6 in task")
        self.assertLess(len(lines), 80)
