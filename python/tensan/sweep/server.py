"""The inside of a worker: makes the calls that it is sent, under the checker.

The first process imports the modules and makes no call. It forks a child that answers requests,
watches its time and memory, and forks another whenever that one ends.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import resource
import signal
import sys
import time
import warnings
from multiprocessing.connection import Connection
from typing import NamedTuple, NoReturn

from tensan.observer import Observer
from tensan.program import UsageError
from tensan.sweep import discovery
from tensan.sweep.calls import LIBRARIES
from tensan.sweep.functions import Function
from tensan.sweep.outcomes import CALL_FILE, HANG, Outcome, Symptom, symptom_of

CALL_SECONDS = 2
_MOST_MEMORY_BYTES = 1 << 30  # On top of what the imports took.
_MOST_FILE_BYTES = 64 << 20
_LONGEST_REFUSAL = 300


class Request(NamedTuple):
    """None in its place asks for a new child."""

    sources: list[str]
    checks_heap: bool


class Answer(NamedTuple):
    outcomes: list[Outcome]  # Fewer than were asked for, if the last may have harmed the child.


class Death(NamedTuple):
    call: int  # Its index in the request.
    outcome: Outcome


class _Progress(ctypes.Structure):
    """Shared between the two processes."""

    _fields_ = [("calls", ctypes.c_uint64), ("index", ctypes.c_int64), ("state", ctypes.c_int)]


_IDLE, _CALLING, _RETIRING, _DISMISSED = range(4)


def _resident_bytes(process: int) -> int:
    with open(f"/proc/{process}/statm", "rb") as file:
        return int(file.read().split()[1]) * mmap.PAGESIZE


class _Server:
    def __init__(self, driver: Connection, observer: Observer, functions: list[Function]) -> None:
        self._driver = driver
        self._observer = observer
        self._progress = _Progress.from_buffer(mmap.mmap(-1, mmap.PAGESIZE))
        self._names: dict[str, object] = {}
        imports = {f"import {function.module}" for function in functions}
        imports |= {LIBRARIES[name].imported_by for each in functions for name in each.libraries}
        exec("\n".join(sorted(imports)), self._names)

    def _take_symptoms(self) -> tuple[Symptom, ...]:
        findings = self._observer.read()
        for finding in findings:
            self._observer.excuse(finding)
        return tuple(symptom_of(finding.fields) for finding in findings)

    def _call(self, source: str) -> Outcome:
        self._observer.begin(None)
        refusal, caller = None, os.getpid()
        try:
            exec(compile(source, CALL_FILE, "exec"), dict(self._names))
        except BaseException as error:
            refusal = f"{type(error).__name__}: {error}"[:_LONGEST_REFUSAL]
        if os.getpid() != caller:  # The function has forked.
            os._exit(0)
        return Outcome(refusal, self._take_symptoms(), tuple(self._observer.take_call_traits()))

    def _answer(self, request: Request) -> bool:
        """Returns whether this process is fit for more."""
        progress, outcomes, is_fit = self._progress, [], True
        for progress.index, source in enumerate(request.sources):
            progress.calls, progress.state = progress.calls + 1, _CALLING
            outcomes.append(self._call(source))
            if not (is_fit := all(each.is_harmless_to_worker for each in outcomes[-1].symptoms)):
                break
        if is_fit and request.checks_heap:
            progress.calls += 1
            self._observer.check_heap()
            late = self._take_symptoms()
            outcomes[-1] = outcomes[-1]._replace(symptoms=outcomes[-1].symptoms + late)
            is_fit = not late
        outcomes[-1] = outcomes[-1]._replace(has_ended_worker=not is_fit)
        progress.state = _IDLE
        self._driver.send(Answer(outcomes))
        return is_fit

    def _be_child(self) -> NoReturn:
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            limit = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
            if limit == resource.RLIM_INFINITY or limit > _MOST_FILE_BYTES:
                resource.setrlimit(resource.RLIMIT_FSIZE, (_MOST_FILE_BYTES, _MOST_FILE_BYTES))
            while (request := self._driver.recv()) is not None and self._answer(request):
                pass
            self._progress.state = _RETIRING
        except (EOFError, ConnectionError):
            self._progress.state = _DISMISSED
        finally:
            os.kill(os.getpid(), signal.SIGKILL)  # An exit would check the whole heap again.
            os._exit(1)

    def _watch(self, child: int) -> Outcome:
        """Waits for the child to end, and ends it if a call takes too much."""
        most_bytes = _resident_bytes(os.getpid()) + _MOST_MEMORY_BYTES
        outcome = Outcome("it ended the process")
        calls, since = -1, 0.0
        while os.waitpid(child, os.WNOHANG)[0] == 0:
            if self._progress.calls != calls or self._progress.state != _CALLING:
                calls, since = self._progress.calls, time.monotonic()
            elif time.monotonic() > since + CALL_SECONDS:
                outcome = Outcome("it took too long", (HANG,))
                os.kill(child, signal.SIGKILL)
            elif _resident_bytes(child) > most_bytes:
                outcome = Outcome("it took too much memory")
                os.kill(child, signal.SIGKILL)
            signal.sigtimedwait([signal.SIGCHLD], 0.05)
        return outcome

    def serve(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        self._observer.take_call_traits()
        while self._progress.state != _DISMISSED:
            self._progress.state, self._progress.index = _IDLE, 0
            if (child := os.fork()) == 0:
                self._be_child()
            outcome = self._watch(child)
            symptoms = self._take_symptoms() or outcome.symptoms
            if self._progress.state in (_IDLE, _CALLING):
                outcome = outcome._replace(symptoms=symptoms, has_ended_worker=True)
                self._driver.send(Death(self._progress.index, outcome))


def main() -> None:
    """The first message is a list of functions, or the text of an error."""
    descriptor, local_folder, *modules = sys.argv[1:]
    driver = Connection(int(descriptor))
    os.set_inheritable(driver.fileno(), False)
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True
    sys.path.append(local_folder)
    try:
        observer = Observer()
        functions = [
            each for name in modules for each in discovery.functions_of(name, local_folder)
        ]
        server = _Server(driver, observer, functions)
        observer.check_heap()
        if errors := [finding.text for finding in observer.read() if finding.is_error]:
            raise UsageError(f"the import itself has a fault; fix or suppress it\n{errors[0]}")
    except UsageError as error:
        driver.send(str(error))
    else:
        driver.send(functions)
        server.serve()
