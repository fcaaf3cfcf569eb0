"""The driver's side of the processes that it starts under `tensan run`."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pathlib
import signal
import subprocess
import threading
import time
from collections.abc import Sequence

from tensan import program
from tensan.sweep import server
from tensan.sweep.calls import Call
from tensan.sweep.functions import Function
from tensan.sweep.outcomes import Outcome

# A thread pool does not survive the fork that starts each run of calls.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS")}


class Stopped(Exception):
    """The sweep is ending, and has killed the process that was being used."""


class Sandbox:
    """Starts checked processes in a scratch folder, and ends them all together."""

    def __init__(self, scratch: pathlib.Path) -> None:
        self.scratch = scratch
        self.is_stopped = False
        self._lock = threading.Lock()
        self._processes: set[subprocess.Popen[bytes]] = set()
        (scratch / "work").mkdir()

    def start(
        self,
        arguments: list[str],
        log: pathlib.Path,
        descriptors: Sequence[int] = (),
        **options: str,
    ) -> subprocess.Popen[bytes]:
        """`arguments` are those of `tensan run`, and `options` are for TENSAN_OPTIONS."""
        folder = str(self.scratch / "work")
        environment = {**os.environ, **_ONE_THREAD, "TMPDIR": folder, "PYTHONHASHSEED": "0"}
        environment["PYTHONDONTWRITEBYTECODE"] = "1"
        environment["TENSAN_OPTIONS"] = program.with_options(**options)
        for name in {"PYTHONPATH", "LD_LIBRARY_PATH"} & environment.keys():
            environment[name] = ":".join(map(os.path.abspath, environment[name].split(":")))
        with self._lock, log.open("wb") as errors:
            if self.is_stopped:
                raise Stopped
            # The launcher starts in the user's folder, where their options may name files.
            split = arguments.index("--") + 1
            command = [*arguments[:split], "env", "-C", folder, *arguments[split:]]
            process = subprocess.Popen(
                [program.tensan(), "run", *command],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=descriptors,
                start_new_session=True,
            )
            self._processes.add(process)
        return process

    def wait(self, process: subprocess.Popen[bytes]) -> None:
        """Waits for a process, and then kills whatever it has left running."""
        with contextlib.suppress(ChildProcessError):
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        with self._lock:
            if self.is_stopped:
                raise Stopped
            self._kill(process)

    def _kill(self, process: subprocess.Popen[bytes]) -> None:
        self._processes.remove(process)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stop(self) -> None:
        with self._lock:
            self.is_stopped = True
            for process in list(self._processes):
                self._kill(process)


class Worker:
    # After this many calls of a batch have ended a child, the rest are not worth their time.
    _MOST_DEATHS = 3

    def __init__(self, sandbox: Sandbox, modules: list[str], number: int) -> None:
        self._sandbox = sandbox
        self._log = sandbox.scratch / f"worker-{number}.log"
        self._started = time.monotonic()
        self._is_fresh = True
        self.import_seconds = 0.0
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            command = [*program.python_calling(server.__name__), str(theirs.fileno()), os.getcwd()]
            self._process = sandbox.start(
                ["--", *command, *modules],
                self._log,
                [theirs.fileno()],
                heap="guard",
                guard_memory_mb="256",  # More would slow each fork.
                symbolizer="none",
                stack_trace_depth="4",
            )

    def _exchange(self, *requests: server.Request | None, has_answer: bool = True) -> object:
        try:
            for request in requests:
                self._connection.send(request)
            return self._connection.recv() if has_answer else None
        except (EOFError, OSError):
            self._sandbox.wait(self._process)
            log = self._log.read_text(errors="replace")[-8000:]
            raise program.UsageError(f"a worker has ended unexpectedly:\n{log}") from None

    def functions(self) -> list[Function]:
        """Waits until the worker has imported the modules. Call it first."""
        answer = self._exchange()
        self.import_seconds = time.monotonic() - self._started
        if not isinstance(answer, list):
            raise program.UsageError(answer)
        return answer

    def refresh(self) -> None:
        """Makes later calls independent of earlier ones."""
        if not self._is_fresh:
            self._exchange(None, has_answer=False)
        self._is_fresh = True

    def _run_some(self, sources: list[str], checks_heap: bool) -> list[Outcome]:
        """Gives the outcomes of at least the first call."""
        answer = self._exchange(server.Request(sources, checks_heap))
        if isinstance(answer, server.Death):
            self._is_fresh = True
            if answer.call == 0:
                return [answer.outcome]
            # The earlier outcomes died with the child. Those calls may also have been the cause.
            earlier = self._run_some(sources[: answer.call], checks_heap)
            is_alone = len(earlier) == answer.call and not earlier[-1].has_ended_worker
            return [*earlier, answer.outcome] if is_alone else earlier
        assert isinstance(answer, server.Answer)
        outcomes = answer.outcomes
        self._is_fresh = outcomes[-1].has_ended_worker
        symptoms = outcomes[-1].symptoms
        if len(outcomes) > 1 and any(each.is_late for each in symptoms[:1] + symptoms[-1:]):
            if symptoms[0].is_late or symptoms[0].is_harmless_to_worker:
                return self._run_some(sources[: len(outcomes) // 2], checks_heap=True)
        return outcomes

    def run(self, calls: list[Call], checks_heap: bool = True) -> list[Outcome]:
        """Gives the outcomes of the first calls, and usually of all."""
        sources = [call.source() for call in calls]
        outcomes: list[Outcome] = []
        while len(outcomes) < len(sources):
            outcomes += self._run_some(sources[len(outcomes):], checks_heap)
            if sum(outcome.has_ended_worker for outcome in outcomes) >= self._MOST_DEATHS:
                break
        return outcomes
