"""Each signal for the launcher reaches the program once, and no other signal does."""

import ctypes
import os
import resource
import select
import signal
import subprocess
import sys
import time

from harness import SCALE, TENSAN, RunTest

# Prints each signal that it gets. After LAST, it runs the next line of its input.
LAST = signal.SIGRTMAX
ECHO = f"""import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print(os.getpid())
while True:
    info = signal.sigwaitinfo(signal.valid_signals())
    print(info.si_signo, info.si_status) if info.si_code < 0 else print(info.si_signo)
    if info.si_signo == {LAST}: exec(input()); print("done")
"""
QUEUED = signal.SIGRTMIN + 1
STOPS = signal.SIGTSTP, signal.SIGTTOU


class Forwarding(RunTest):
    def setUp(self):
        super().setUp()
        self.launcher = subprocess.Popen(
            [TENSAN, "run", sys.executable, "-Suc", ECHO],
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.folder,
            process_group=0,
            preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in STOPS],
        )
        self.enterContext(self.launcher)
        self.addCleanup(self.launcher.kill)
        self.program_id = int(self.read())

    def read(self):
        return self.launcher.stdout.readline().strip()

    def received(self):
        """Returns the signals so far. Lower ones are delivered first, so LAST follows them all."""
        self.launcher.send_signal(LAST)
        return [int(line) for line in iter(lambda: self.read() or self.fail(), str(LAST))]

    def execute(self, line):
        """Call it after received()."""
        print(line, file=self.launcher.stdin, flush=True)

    def received_after(self, line):
        self.assertEqual(self.received(), [])
        self.execute(line)
        self.assertEqual(self.read(), "done")
        return self.received()

    def watch_for_signals_to_the_parent(self):
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [QUEUED])
        self.addCleanup(signal.pthread_sigmask, signal.SIG_SETMASK, earlier)
        return lambda: signal.sigtimedwait([QUEUED], 0) is not None

    def wait_until_stopped(self):
        return os.waitid(os.P_PID, self.launcher.pid, os.WSTOPPED | os.WEXITED).si_status

    def launchers_state(self):
        with open(f"/proc/{self.launcher.pid}/stat") as file:
            return file.read().split()[2]

    def test_every_signal_that_can_be_is_passed_on(self):
        kept = {signal.SIGKILL, signal.SIGSTOP, signal.SIGTTIN, signal.SIGTTOU}
        for number in sorted(signal.valid_signals() - kept):
            self.launcher.send_signal(number)
            self.assertEqual(self.read(), str(int(number)))

    def test_a_queued_signal_keeps_its_value(self):
        ctypes.CDLL(None).sigqueue(self.launcher.pid, QUEUED, ctypes.c_void_p(42))
        self.assertEqual(self.read(), f"{QUEUED} 42")

    def test_a_signal_for_using_the_terminal_stops_the_launcher_itself(self):
        self.launcher.send_signal(signal.SIGTTOU)
        self.assertEqual(self.wait_until_stopped(), signal.SIGTTOU)

    def test_a_program_that_has_left_the_group_still_gets_the_groups_signal(self):
        self.assertEqual(self.received_after("os.setpgid(0, 0)"), [])
        self.execute("pass")
        self.assertEqual(self.read(), "done")
        os.killpg(self.launcher.pid, QUEUED)
        self.assertEqual(self.received(), [QUEUED])

    def test_the_programs_signal_to_its_group_goes_no_further(self):
        parent_has_it = self.watch_for_signals_to_the_parent()
        self.assertEqual(self.received_after(f"os.killpg(0, {QUEUED})"), [QUEUED])
        self.assertFalse(parent_has_it())

    def test_the_programs_signal_to_the_launcher_goes_only_to_the_parent(self):
        parent_has_it = self.watch_for_signals_to_the_parent()
        self.assertEqual(self.received_after(f"os.kill({self.launcher.pid}, {QUEUED})"), [])
        self.assertTrue(parent_has_it())

    def test_a_signal_from_outside_does_not_go_to_the_parent(self):
        parent_has_it = self.watch_for_signals_to_the_parent()
        self.launcher.send_signal(QUEUED)
        self.assertEqual(self.received(), [QUEUED])
        self.assertFalse(parent_has_it())

    def test_the_launchers_own_broken_pipe_is_not_passed_on(self):
        self.build("scale", SCALE, "-lblas")
        self.launcher.stderr.close()
        self.assertNotIn(signal.SIGPIPE, self.received_after("os.system('./scale 1')"))

    def test_after_a_stop_everything_is_as_before(self):
        self.assertEqual(self.received(), [])
        self.execute(
            "os.kill(os.getpid(), signal.SIGTSTP);"
            "signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP]);"
            "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])"
        )
        self.assertEqual(self.wait_until_stopped(), signal.SIGTSTP)
        os.kill(self.program_id, signal.SIGCONT)
        self.assertEqual([self.read(), self.read()], ["done", str(int(signal.SIGCONT))])
        while self.launchers_state() != "S":
            time.sleep(0.001)
        self.assertEqual(self.received(), [])
        self.execute("pass")
        self.assertEqual(self.read(), "done")
        self.launcher.send_signal(signal.SIGTSTP)
        self.assertEqual(self.received(), [signal.SIGTSTP])
        self.launcher.send_signal(signal.SIGSTOP)
        self.wait_until_stopped()
        time.sleep(0.1)  # Nothing may continue it.
        self.assertEqual(self.launchers_state(), "T")

    def test_killing_the_launcher_leaves_none_of_its_processes(self):
        self.received()
        with open(f"/proc/{self.launcher.pid}/task/{self.launcher.pid}/children") as children:
            processes = [os.pidfd_open(int(each)) for each in children.read().split()]
        self.assertEqual(len(processes), 2)
        self.launcher.kill()
        for process in processes:
            self.addCleanup(os.close, process)
            self.assertEqual(select.select([process], [], [], 60)[0], [process])


class Death(RunTest):
    def test_the_launcher_dumps_no_core_of_its_own(self):
        def allow_cores():
            most = resource.getrlimit(resource.RLIMIT_CORE)[1]
            resource.setrlimit(resource.RLIMIT_CORE, (most, most))
            signal.signal(signal.SIGQUIT, signal.SIG_DFL)  # A shell's background job ignores it.

        command = [TENSAN, "run", "sh", "-c", "ulimit -c 0; kill -QUIT $$"]
        with subprocess.Popen(
            command, cwd=self.folder, preexec_fn=allow_cores, stderr=subprocess.DEVNULL
        ) as launcher:
            end = os.waitid(os.P_PID, launcher.pid, os.WEXITED | os.WNOWAIT)
        self.assertEqual((end.si_code, end.si_status), (os.CLD_KILLED, signal.SIGQUIT))
