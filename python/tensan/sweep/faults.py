"""Takes a hit to a confirmed fault: tells it from others, shrinks it, and runs it afresh."""

from __future__ import annotations

import dataclasses
import json
import pathlib
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Container
from typing import Any, NamedTuple

from tensan import program
from tensan.sweep import shrinking
from tensan.sweep.calls import Call
from tensan.sweep.doubts import doubts_about
from tensan.sweep.outcomes import HANG, Symptom, symptom_of
from tensan.sweep.search import Hit, cost_of, faults_in
from tensan.sweep.workers import Sandbox, Worker

_SHRINKING_WORK = 15_000  # In the units of cost_of.
_CONFIRMING_WORK = 3000
_HANG_SECONDS = 10
_LARGEST_IN_A_HANG = 9  # With larger numbers, a call may just have much to do.
_HANGS = ("hang", "deadlock", "wait-after-fork")


class Identity(NamedTuple):
    """Hits with the same identity are one fault."""

    where: str
    kind: str
    family: str
    detail: str
    is_error: bool


def mildness(symptom: Symptom) -> int:
    """Memory faults, crashes and hangs are the gravest, and then calls that BLAS refuses."""
    return (
        (symptom.kind == "blas-bad-argument") + symptom.is_about_empty + 3 * (not symptom.is_error)
    )


def identity_of(hit: Hit) -> Identity:
    """The precisions of a BLAS routine are one family, and so are wrappers named after them."""
    symptom, function = hit.symptom, hit.call.function
    if not symptom.routine:
        kind = "hang" if symptom.kind in _HANGS else symptom.kind
        return Identity(function.full_name, kind, "", symptom.access, symptom.is_error)
    family = symptom.routine[1:]
    name = function.name[1:] if function.name.startswith(symptom.routine) else function.name
    where = symptom.place or f"{function.module}.{name}"
    detail = "an empty array" if symptom.is_about_empty else symptom.argument
    return Identity(where, symptom.kind, family, detail, symptom.is_error)


@dataclasses.dataclass
class Fault:
    hit: Hit
    doubts: list[str]
    work: int
    name: str = ""  # Of its script.
    script: str = ""
    options: list[str] = dataclasses.field(default_factory=list)  # For `tensan run`.
    group: dict[str, Any] | None = None  # From `tensan report`, once it is confirmed.


def shrink(hit: Hit, worker: Worker, words: Container[tuple[str, str]]) -> Fault | None:
    """Gives None if the call has no fault by itself."""
    identity, work = identity_of(hit), 0
    symptoms: dict[str, Symptom] = {}

    def is_faulty(call: Call) -> bool:
        nonlocal work
        (outcome,) = worker.run([call], checks_heap=not hit.symptom.is_harmless_to_worker)
        work += cost_of(outcome)
        for symptom in faults_in(call, outcome):
            if identity_of(Hit(call, symptom)) == identity:
                symptoms[call.source()] = symptom
        return call.source() in symptoms

    worker.refresh()
    if not is_faulty(hit.call):
        return None
    call = shrinking.shrink(
        hit.call,
        lambda each: len(doubts_about(each, hit.symptom, words)),
        lambda each: (
            is_faulty(each) if work < _SHRINKING_WORK * (1 + (hit.symptom == HANG)) else None
        ),
    )
    symptom = symptoms[call.source()]
    if symptom == HANG and max(call.integers().values(), default=0) > _LARGEST_IN_A_HANG:
        return None
    doubts = doubts_about(call, symptom, words)
    # Indices may count from 0 or from 1. If both give the fault, it does not depend on them.
    for name, array in call.arrays().items():
        if "int" in array.dtype and len(call.arguments) > 1 and all(array.shape):
            others = [dataclasses.replace(array, fill=fill) for fill in ("count", "index")]
            if not all(is_faulty(call.with_arguments({name: other})) for other in others):
                doubts.append(f"it depends on the values in {name}, which may be illegal indices")
    return Fault(Hit(call, symptom), doubts, work)


def _is_same(found: Symptom, wanted: Symptom) -> bool:
    if wanted.kind in _HANGS:
        return found.kind in _HANGS
    return found[:4] == wanted[:4]


def _group_of(finding: str, folder: pathlib.Path) -> dict[str, Any]:
    """The finding as `tensan report --json` gives it."""
    command = [program.tensan(), "report", "--json", "-", "-"]
    result = subprocess.run(
        command, input=finding.encode(), cwd=folder, capture_output=True, start_new_session=True
    )
    if not result.stdout:
        raise program.UsageError(
            f"`tensan report` failed: {result.stderr.decode(errors='replace')}"
        )
    return dict(json.loads(result.stdout))


def _script_name(hit: Hit) -> str:
    symptom = hit.symptom
    words = [hit.call.function.full_name, symptom.kind, symptom.access, symptom.argument]
    if symptom.routine not in hit.call.function.name:
        words.insert(3, symptom.routine)
    return re.sub(r"[^\w-]", "_", "-".join(filter(None, words)))[:200] + ".py"


def replay_command(fault: Fault, script: pathlib.Path) -> str:
    return shlex.join(["tensan", "run", *fault.options, "--", sys.executable, str(script)])


def confirm(fault: Fault, sandbox: Sandbox, out: pathlib.Path, import_seconds: float) -> None:
    """Runs the fault's script in a new process. If the fault recurs, this sets its group."""
    wanted = fault.hit.symptom
    fault.name = _script_name(fault.hit)
    timeout = f"--timeout={_HANG_SECONDS + round(import_seconds)}"
    modes: list[list[str]] = [[]]
    if not wanted.is_harmless_to_worker and wanted != HANG:
        modes.append(["--heap=guard"])
    with tempfile.TemporaryDirectory(dir=sandbox.scratch) as name:
        folder = pathlib.Path(name)
        script, findings = folder / fault.name, folder / "findings"
        for mode in modes:
            fault.options = [*mode, timeout] if wanted.kind in _HANGS else mode
            fault.script = (
                f"# {shlex.join(['tensan', 'run', *fault.options])} -- python {fault.name}\n"
                + fault.hit.call.script()
            )
            script.write_text(fault.script, encoding="utf-8")
            arguments = [*mode, timeout, "--json", str(findings), "--", sys.executable, str(script)]
            sandbox.wait(sandbox.start(arguments, folder / "log"))
            fault.work += _CONFIRMING_WORK
            for line in findings.read_text(encoding="utf-8").splitlines():
                if _is_same(symptom_of(json.loads(line)), wanted):
                    final = json.dumps(str(out / fault.name))[1:-1]
                    line = line.replace(json.dumps(str(script))[1:-1], final)
                    fault.group = _group_of(line + "\n", folder)
                    return
