"""What became of a call."""

from __future__ import annotations

from typing import Any, NamedTuple

# The file name of a call's source in a worker.
CALL_FILE = "<call>"


class Symptom(NamedTuple):
    """The part of a finding that tells faults apart."""

    kind: str
    is_error: bool = True
    routine: str = ""
    argument: str = ""
    access: str = ""  # For the heap: "read" or "write".
    place: str = ""  # For BLAS: the line of Python that made the call, unless it is ours.
    is_about_empty: bool = False  # Whether BLAS refuses 0 where it wants 1.
    is_about_values: bool = False  # Whether it refuses an element of an array.
    is_late: bool = False  # Whether an earlier call may have done the damage.

    @property
    def is_harmless_to_worker(self) -> bool:
        return self.kind.startswith("blas-")


HANG = Symptom("hang")


def symptom_of(finding: dict[str, Any]) -> Symptom:
    kind, message = finding["kind"], finding["message"]
    if "routine" not in finding:
        words = message.split(maxsplit=2)
        return Symptom(
            kind,
            finding["severity"] == "error" or kind == "crash",  # A worker's abort is a warning.
            access=words[1] if words[1:2] in (["read"], ["write"]) else "",
            is_late="it was noticed later" in message,
        )
    python: dict[str, Any] = next(
        (each for each in finding["stacks"][:2] if "language" in each), {}
    )
    frame = (python.get("frames") or [{"file": CALL_FILE}])[0]
    return Symptom(
        kind,
        finding["severity"] == "error",
        finding["routine"],
        finding.get("argument", ""),
        place="" if frame["file"] == CALL_FILE else f"{frame['file']}:{frame.get('line')}",
        is_about_empty="must be at least 1, got 0" in message,
        is_about_values=" as element " in message,
    )


class Outcome(NamedTuple):
    refusal: str | None = None  # The exception that it raised, or why it was stopped.
    symptoms: tuple[Symptom, ...] = ()
    traits: tuple[int, ...] = ()  # Observer.take_call_traits
    has_ended_worker: bool = False

    @property
    def is_clean(self) -> bool:
        return self.refusal is None and not self.symptoms
