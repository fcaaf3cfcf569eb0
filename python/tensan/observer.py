"""Receives the findings of this process and its descendants, in place of `tensan run`.

src/tensan/checker/core/observers.h describes the scheme. Tests may replace parts of the standard
library while they run, so the functions that are needed meanwhile are imported by name.
"""

from __future__ import annotations

import ctypes
import dataclasses
import itertools
import os
import re
from json import loads
from typing import Any

from tensan.program import UsageError

VARIABLE = "TENSAN_OBSERVER"

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "tensan_observe_v1": (ctypes.c_uint32, []),
    "tensan_begin_step": (None, [ctypes.c_char_p]),
    "tensan_check_heap": (None, []),
    "tensan_read_journal": (ctypes.c_size_t, [ctypes.c_char_p, ctypes.c_size_t]),
    "tensan_settle": (None, [ctypes.c_uint64, ctypes.c_bool]),
    "tensan_kind_name": (ctypes.c_char_p, [ctypes.c_size_t]),
    "tensan_take_call_traits": (ctypes.c_size_t, [ctypes.c_void_p, ctypes.c_size_t]),
}


@dataclasses.dataclass(frozen=True)
class Finding:
    observer: int
    number: int
    is_held: bool  # A child's abort, which may be intended.
    text: str
    fields: dict[str, Any]  # Its JSON.

    @property
    def kind(self) -> str:
        return str(self.fields["kind"])

    @property
    def is_error(self) -> bool:
        return bool(self.fields["severity"] == "error")

    @property
    def headline(self) -> str:
        return f"{self.kind}: " + str(self.fields["message"]).partition("\n")[0]


def _parse(line: bytes) -> Finding:
    record = loads(line)
    fields = loads(record["finding"])
    # There is no text if the option log_path has sent it elsewhere.
    text = _COLOUR.sub("", record["text"]) or f"tensan: {fields['kind']}\n{fields['message']}\n"
    return Finding(record["observer"], record["number"], record["held"], text, fields)


def is_checked() -> bool:
    """Whether this process is under `tensan run`."""
    return "TENSAN_RUN" in os.environ and hasattr(ctypes.PyDLL(None), "tensan_launcher_v1")


class Observer:
    """A forked child shares it with its parent, so each finding is read by only one of them."""

    def __init__(self) -> None:
        self._checker = ctypes.PyDLL(None)
        if not hasattr(self._checker, "tensan_observe_v1"):
            raise UsageError("this process is not under a `tensan run` of the same version")
        for name, (result, arguments) in _PROTOTYPES.items():
            function = getattr(self._checker, name)
            function.restype, function.argtypes = result, arguments
        self._id = self._checker.tensan_observe_v1()
        if self._id == 0:
            raise UsageError("this process cannot reach the `tensan run` that started it")
        os.environ[VARIABLE] = str(self._id)
        self._buffer = ctypes.create_string_buffer(1 << 16)
        self._traits = (ctypes.c_uint32 * 512)()

    def kinds(self) -> list[str]:
        names = map(self._checker.tensan_kind_name, itertools.count())
        return sorted(name.decode() for name in itertools.takewhile(bool, names))

    def begin(self, step: str | None) -> None:
        """Starts a step, in which every fault is reported anew. A crash report names the step."""
        name = None if step is None else step.encode(errors="backslashreplace")
        self._checker.tensan_begin_step(name)

    def check_heap(self) -> None:
        """Looks for overruns of the blocks that have not been freed."""
        self._checker.tensan_check_heap()

    def read_all(self) -> list[Finding]:
        """The findings of every observer since the last read."""
        data = bytearray()
        while size := self._checker.tensan_read_journal(self._buffer, len(self._buffer)):
            data += self._buffer.raw[:size]
        if not data:
            return []
        # A line is cut short, or partly zeros, if it was settled and discarded during the read.
        return [_parse(line) for line in re.findall(rb'\{"observer":[^\0\n]*\n', bytes(data))]

    def read(self) -> list[Finding]:
        """This observer's findings since the last read."""
        return [finding for finding in self.read_all() if finding.observer == self._id]

    def mark_shown(self, finding: Finding) -> None:
        """The finding still counts towards the run, but `tensan run` will not print it."""
        self._checker.tensan_settle(finding.number, True)

    def excuse(self, finding: Finding) -> None:
        """The finding will be neither printed nor counted."""
        self._checker.tensan_settle(finding.number, False)

    def take_call_traits(self) -> list[int]:
        """Numbers that stand for the BLAS and LAPACK routines, options and shapes just reached."""
        count = self._checker.tensan_take_call_traits(self._traits, len(self._traits))
        return list(self._traits[:count])
