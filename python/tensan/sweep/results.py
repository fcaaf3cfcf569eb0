"""Writes a sweep's scripts, JSON, progress and summary."""

from __future__ import annotations

import collections
import json
import os
import pathlib
import sys
import textwrap
import time
from typing import Any

from tensan.sweep import faults
from tensan.sweep.campaign import Campaign, Suspect
from tensan.sweep.faults import Fault
from tensan.sweep.functions import Function

_SECONDS_BETWEEN_LINES = 10


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _headline(fault: Fault) -> str:
    assert fault.group is not None
    kind = fault.group["kind"] + ("" if fault.group["severity"] == "error" else " (a warning)")
    message = fault.group["message"].partition("\n")[0]
    return _printable(f"{fault.hit.call.function.full_name}: {kind}: {message}")


def _print_names(title: str, names: list[str]) -> None:
    if names:
        text = _printable(f"{title}: {', '.join(names)}")
        print(textwrap.fill(text, width=100, subsequent_indent="  ", break_long_words=False))


class Results:
    def __init__(self, campaign: Campaign, out: pathlib.Path) -> None:
        self._campaign = campaign
        self._out = out
        self._started = self._shown_at = time.monotonic()
        self._scripts: dict[int, pathlib.Path] = {}  # By the id of the Suspect.

    def save(self, suspect: Suspect) -> None:
        """Writes the script of a fault as soon as it is confirmed."""
        assert suspect.fault is not None
        self._out.mkdir(parents=True, exist_ok=True)
        if earlier := self._scripts.pop(id(suspect), None):
            earlier.unlink(missing_ok=True)
        path = first = self._out / suspect.fault.name
        for number in range(2, len(self._scripts) + 3):
            if path not in self._scripts.values():
                break
            path = first.with_stem(f"{first.stem}-{number}")
        path.write_text(suspect.fault.script.replace(first.name, path.name, 1), encoding="utf-8")
        self._scripts[id(suspect)] = path
        if not suspect.fault.doubts:
            self._say(f"found {_headline(suspect.fault)}")

    def _say(self, text: str) -> None:
        print(f"[{time.monotonic() - self._started:4.0f} s] {text}", file=sys.stderr, flush=True)

    def _totals(self) -> str:
        searches = self._campaign.searches.values()
        confirmed = [fault for _, fault in self.confirmed()]
        return (
            f"{_counted(len(confirmed), 'fault')}, "
            f"{sum(not fault.doubts for fault in confirmed)} with well-formed input; "
            f"{sum(search.has_accepted for search in searches)} of "
            f"{_counted(len(searches), 'function')} reached, "
            f"in {_counted(sum(search.calls for search in searches), 'call')}"
        )

    def show_progress(self) -> None:
        if time.monotonic() > self._shown_at + _SECONDS_BETWEEN_LINES:
            self._shown_at = time.monotonic()
            self._say(self._totals())

    def confirmed(self) -> list[tuple[Suspect, Fault]]:
        """Those with well-formed input come first, and of those the gravest."""
        found = [(s, s.fault) for s in self._campaign.suspects.values() if id(s) in self._scripts]
        return sorted(
            ((suspect, fault) for suspect, fault in found if fault is not None),
            key=lambda pair: (
                bool(pair[1].doubts),
                faults.mildness(pair[1].hit.symptom),
                pair[1].name,
            ),
        )

    def _record(self, suspect: Suspect, fault: Fault) -> dict[str, Any]:
        assert fault.group is not None
        script, symptom = self._scripts[id(suspect)], fault.hit.symptom
        record: dict[str, Any] = {**fault.group, "seen_in": [], "input": str(script)}
        if symptom.routine:
            record.update(routine=symptom.routine, argument=symptom.argument)
        record.update(
            function=fault.hit.call.function.full_name,
            functions=sorted(suspect.functions),
            well_formed=not fault.doubts,
            doubts=fault.doubts,
            replay=[faults.replay_command(fault, script)],
        )
        return record

    def json_lines(self) -> str:
        lines = []
        hashes: collections.Counter[str] = collections.Counter()
        for record in (self._record(*pair) for pair in self.confirmed()):
            digest = record["fingerprint"].partition(":")[0]
            hashes[digest] += 1
            record["fingerprint"] = f"{digest}:{hashes[digest]}"
            lines.append(json.dumps(record, separators=(",", ":")) + "\n")
        return "".join(lines)

    def _print_faults(self) -> None:
        title = None
        for suspect, fault in self.confirmed():
            if title != (title := "doubtful" if fault.doubts else "well-formed"):
                print(f"Faults with {title} input:\n")
            print(_headline(fault))
            print(textwrap.indent(fault.hit.call.source(), "    "))
            if fault.doubts:
                print(_printable("  doubtful because " + "; ".join(fault.doubts)))
            _print_names(
                "  also in", sorted(suspect.functions - {fault.hit.call.function.full_name})
            )
            print(f"  {os.path.relpath(self._scripts[id(suspect)])}\n")

    def print_summary(self, skipped: list[Function], seed: int) -> None:
        self._print_faults()
        for reason in sorted({function.skipped_for or "" for function in skipped}):
            names = [each.full_name for each in skipped if each.skipped_for == reason]
            _print_names(f"Skipped for {reason}", names)
        searches = self._campaign.searches
        _print_names("Not tried in the time", [n for n, s in searches.items() if not s.calls])
        if refusers := [s for s in searches.values() if s.calls and not s.has_accepted]:
            print("Never accepted a call:")
        for search in refusers:
            refusal = textwrap.shorten(search.first_refusal, 100, placeholder="...")
            print(_printable(f"  {search.function.full_name}: {refusal}"))
        unconfirmed = [each for each in self._campaign.suspects.values() if each.fault is None]
        for title, was_tried in (("Suspected, with no time to confirm", 0), ("Did not recur", 1)):
            names = [min(each.functions) for each in unconfirmed if bool(each.tries) == was_tried]
            _print_names(title, sorted(set(names)))
        print(f"tensan: {self._totals()}, with seed {seed}")
