"""What a process inherits and can observe is the same with the checker as without."""

import os
import pty
import resource
import signal
import subprocess
import sys
import time

from harness import TENSAN, RunTest, reference_blas
from optional import require

PRELUDE = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
"""

WEAK = """extern double cblas_dasum(int, const double *, int) __attribute__((weak));
extern void GOMP_parallel() __attribute__((weak));
double (*stored)(int, const double *, int) = cblas_dasum;
__attribute__((constructor)) static void probe(void) {
  printf("%d %d %d\\n", cblas_dasum != 0, stored != 0, GOMP_parallel != 0);
}
"""

SUMMING = """double cblas_dasum(int, const double *, int), total;
static void *sum(void *unused) { return total = cblas_dasum(2, (double[]){1, 2}, 1), NULL; }
static void sum_on(size_t stack_bytes) {
  pthread_t thread;
  pthread_attr_t sized;
  pthread_attr_init(&sized), pthread_attr_setstacksize(&sized, stack_bytes);
  pthread_create(&thread, &sized, sum, 0), pthread_join(thread, 0);
  printf("%g\\n", total);
}
"""

INHERITED = """
import os, resource, signal, sys
print(sorted(os.sched_getaffinity(0)), os.umask(0), os.getpriority(os.PRIO_PROCESS, 0), os.getcwd())
print([resource.getrlimit(each) for each in range(16)], sorted(os.listdir("/proc/self/fd")))
print(signal.pthread_sigmask(signal.SIG_BLOCK, []), [signal.getitimer(i)[1] for i in range(3)])
print([signal.getsignal(each) for each in sorted(signal.valid_signals())])
print(os.getppid(), os.getpgrp(), os.getsid(0))
# The last name is set by the runtime of a coverage build.
added = {"LD_PRELOAD", "TENSAN_RUN", "ASAN_OPTIONS", "__LLVM_PROFILE_RT_INIT_ONCE"}
print(sorted(set(os.environ) - added))
"""


class Compared(RunTest):
    def assert_same(self, *command, env=None, **options):
        plain = subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            check=False,
            **options,
        )
        checked = self.check(*command, env=env, **options)
        self.assertEqual((checked.returncode, checked.stdout), (plain.returncode, plain.stdout))
        self.assertEqual(checked.findings, [])
        return plain


class SameAsUnchecked(Compared):
    def compile(self, source, *flags, name="program"):
        return self.build(name, PRELUDE + source, "-pthread", *flags)

    def test_what_it_inherits(self):
        def prepare():
            os.umask(0o27)
            os.nice(1)
            os.dup2(0, 2000)
            resource.setrlimit(resource.RLIMIT_CORE, (4096, 8192))
            for timer in signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF:
                signal.setitimer(timer, 500, 700 + timer)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGSEGV])
            for ignored in signal.SIGCHLD, signal.SIGTSTP, signal.SIGFPE, signal.SIGRTMAX:
                signal.signal(ignored, signal.SIG_IGN)

        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        for binding in {}, {"OMP_PROC_BIND": "true"}, {"KMP_AFFINITY": "compact"}:
            with self.subTest(binding):
                command = [sys.executable, "-c", INHERITED]
                plain = self.assert_same(*command, env=binding, preexec_fn=prepare, close_fds=False)
                self.assertEqual(plain.returncode, 0, plain.stderr)

    def test_closed_standard_streams_stay_closed(self):
        script = "for fd in 0 2; do test -e /proc/self/fd/$fd; echo $?; done"
        plain = self.assert_same("sh", "-c", script, preexec_fn=lambda: (os.close(0), os.close(2)))
        self.assertEqual(plain.stdout, "1\n1\n")

    def test_death_by_each_signal(self):
        for name in "HUP INT QUIT KILL PIPE ALRM USR1 TRAP SYS XFSZ RTMIN".split():
            with self.subTest(name):
                script = f"ulimit -c 0; kill -s {name} $$"
                self.assertLess(self.assert_same("sh", "-c", script).returncode, 0)

    def test_a_weak_reference_finds_only_what_the_process_has(self):
        main = 'int main(int argc, char **argv) { return argc > 1 && !dlopen(argv[1], RTLD_NOW); }'
        keep = "-Wl,--no-as-needed"
        self.assertEqual(self.assert_same(self.compile(WEAK + main)).stdout, "0 0 0\n")
        plain = self.assert_same(self.compile(WEAK + main, keep, "-lblas"))
        self.assertEqual(plain.stdout, "1 1 0\n")
        host = self.compile(main)
        for libraries, output in ([], "0 0 0\n"), ([keep, "-lblas"], "1 1 0\n"):
            plugin = self.compile(WEAK, "-shared", "-fPIC", *libraries, name="plugin.so")
            self.assertEqual(self.assert_same(host, plugin).stdout, output)
            linked = self.compile(main, keep, plugin, name="linked")
            self.assertEqual(self.assert_same(linked).stdout, output)

    def test_a_blas_that_another_plugin_keeps_to_itself_is_not_found(self):
        self.compile(WEAK, "-shared", "-fPIC", name="plugin.so")
        main = 'int main() { dlopen("libblas.so.3", RTLD_NOW), dlopen("./plugin.so", RTLD_NOW); }'
        self.assertEqual(self.assert_same(self.compile(main)).stdout, "0 0 0\n")

    def test_errors_that_are_pending_stay_so(self):
        source = """double cblas_dasum(int, double *, int), cblas_dnrm2(int, double *, int);
int main(void) {
  double x[] = {1};
  dlopen("absent.so", RTLD_NOW);
  errno = EDOM;
  cblas_dasum(1, x, 1);
  printf("%d %d\\n", errno, fetestexcept(FE_ALL_EXCEPT));
  const char *error = dlerror();
  cblas_dnrm2(1, x, 1);
  free(calloc(1, 100));
  puts(error), printf("%p\\n", dlerror());
  for (char **name = (char *[]){"absent", "LAPACKE_dgesv", "dgemm_", 0}; *name; ++name) {
    dlopen("absent.so", RTLD_NOW);
    int is_found = dlsym(RTLD_DEFAULT, *name) != 0;
    printf("%d %d\\n", is_found, dlerror() != 0);
  }
}"""
        self.assertIn("absent.so", self.assert_same(self.compile(source, "-lblas", "-lm")).stdout)

    def test_a_constructor_may_wait_for_a_thread_that_calls_blas(self):
        plugin = SUMMING + "__attribute__((constructor)) void start() { sum_on(1 << 20); }"
        self.compile(plugin, "-shared", "-fPIC", "-lblas", name="plugin.so")
        host = self.compile('int main(void) { return !dlopen("./plugin.so", RTLD_NOW); }')
        for blas in reference_blas(), require("openblas_pthread"):
            env = {"LD_LIBRARY_PATH": str(blas.parent)}
            self.assertEqual(self.assert_same(host, env=env).stdout, "3\n")

    def test_the_smallest_thread_may_call_blas(self):
        program = self.compile(SUMMING + "int main(void) { sum_on(16384); }", "-lblas")
        env = {"LD_LIBRARY_PATH": str(reference_blas().parent)}
        self.assertEqual(self.assert_same(program, env=env).stdout, "3\n")

    def test_threads_have_no_signal_stack_until_they_set_one(self):
        source = """static void *show(void *unused) {
  static char room[1 << 16];
  stack_t old, own = {room, 0, sizeof room}, none = {0, SS_DISABLE, 0};
  for (stack_t **next = (stack_t *[]){&own, &none, &none, 0}; *next; ++next)
    printf("%d ", sigaltstack(*next, &old)), printf("%d %zu\\n", old.ss_flags, old.ss_size);
  return 0;
}
int main(void) { pthread_t t; show(0), pthread_create(&t, 0, show, 0), pthread_join(t, 0); }"""
        self.assert_same(self.compile(source))

    def test_many_threads_fit_under_a_limit_on_address_space(self):
        source = """static pthread_barrier_t all;
static void *meet(void *unused) { return pthread_barrier_wait(&all), NULL; }
int main(void) {
  pthread_attr_t small;
  pthread_attr_init(&small), pthread_attr_setstacksize(&small, 256 << 10);
  pthread_barrier_init(&all, 0, 301);
  for (int i = 0; i < 300; ++i)
    if (pthread_create(&(pthread_t){0}, &small, meet, 0)) return 1;
  meet(0);
  return !malloc(100 << 20);
}"""
        script = f"ulimit -v 250000; exec {self.compile(source)}"
        self.assertEqual(self.assert_same("sh", "-c", script).returncode, 0)


class JobControl(RunTest):
    def start(self, script, *flags):
        process = subprocess.Popen(
            [TENSAN, "run", *flags, "--", sys.executable, "-uc", "from os import *\n" + script],
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def stop_signal(self, process):
        return os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED).si_status

    def test_a_program_that_stops_itself_is_seen_as_stopped(self):
        for number in signal.SIGSTOP, signal.SIGTSTP:
            for send in os.kill, os.killpg:
                process = self.start(f"kill(getpid(), {number}); _exit(5)")
                self.assertEqual(self.stop_signal(process), number)
                send(process.pid, signal.SIGCONT)
                self.assertEqual(process.wait(60), 5)

    def test_it_may_be_continued_behind_the_launchers_back(self):
        process = self.start(f"print(getpid()); kill(getpid(), {signal.SIGSTOP}); _exit(5)")
        self.stop_signal(process)
        os.kill(int(process.stdout.readline()), signal.SIGCONT)
        self.assertEqual(process.wait(60), 5)

    def test_the_timeout_still_ends_it(self):
        process = self.start(f"kill(getpid(), {signal.SIGSTOP})", "--timeout", "1")
        self.assertEqual(process.wait(60), 66)

    def test_signals_that_the_launcher_could_take_for_its_own_are_passed_on(self):
        for number in signal.SIGTSTP, signal.SIGPIPE, signal.SIGSEGV, signal.SIGCHLD:
            process = self.start(
                f"import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [{number}]);"
                f"print('ready'); signal.sigwait([{number}]); _exit(5)"
            )
            process.stdout.readline()
            process.send_signal(number)
            self.assertEqual(process.wait(60), 5)

    def test_a_signal_to_the_parent_arrives(self):
        received = []
        earlier = signal.signal(signal.SIGUSR1, lambda *_: received.append(1))
        self.addCleanup(signal.signal, signal.SIGUSR1, earlier)
        from_proc = "int(read(open('/proc/self/stat', 0), 99).split()[3])"
        for count, parent in enumerate(["getppid()", from_proc], 1):
            process = self.start(f"kill({parent}, {signal.SIGUSR1}); read(0, 1)")
            deadline = time.monotonic() + 60
            while len(received) < count and time.monotonic() < deadline:
                time.sleep(0.01)
            process.stdin.close()
            self.assertEqual((process.wait(60), len(received)), (0, count))

    def test_the_terminal_is_the_programs(self):
        script = """import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print(os.tcgetpgrp(0) == os.getpgrp(), input() + "!", flush=True)
signal.sigwait([signal.SIGINT])
exit(5 if signal.sigtimedwait([signal.SIGINT], 0.3) is None else 6)"""
        child, terminal = pty.fork()
        if child == 0:
            os.execv(TENSAN, [TENSAN, "run", sys.executable, "-c", script])
        self.addCleanup(os.close, terminal)
        os.write(terminal, b"typed\n")
        shown = b""
        while b"!" not in shown:
            shown += os.read(terminal, 100)
        self.assertIn(b"True typed!", shown)
        os.write(terminal, b"\x03")
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 5)
