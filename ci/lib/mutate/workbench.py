"""A scratch copy of the project, in which mutants are built and tested."""

import fcntl
import hashlib
import os
import subprocess
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from .build import Build, Problem, Test
from .coverage import Coverage, profile_setting
from .faults import Mutant

# The build that measures coverage. A test has the same name in every preset.
MEASURED_PRESET = "coverage"
# Code that is injected into other programs, and so never has a sanitizer.
UNSANITIZED = ("src/tensan/checker/interpose/", "src/tensan/checker/launcher/")
# The suites that test how the library works with each sanitizer.
SUITES_FOR_SANITIZER = {
    "asan": {"diag", "lapack", "operator_specimen", "tensor"},
    "tsan": {"diag", "engine_specimen", "fork", "injection", "races", "schedule"},
}


@dataclass
class Verdict:
    preset: str
    tests: int  # How many run the line.
    caught_by: str | None = None


def is_for_tsan(mutant: Mutant) -> bool:
    """The auditor's job is to tell TSan which tasks are ordered."""
    text = mutant.path + mutant.function + mutant.line_text()
    return "tsan" in text.lower() or mutant.path.endswith("/auditor.cpp")


def preset_for(mutant: Mutant) -> str:
    if mutant.path.startswith(UNSANITIZED):
        return MEASURED_PRESET
    return "tsan" if is_for_tsan(mutant) else mutant.kind.preset


def version_of(source: Path) -> str:
    digest = hashlib.sha256()
    for folder, subfolders, files in os.walk(source):
        subfolders[:] = sorted(set(subfolders) - {"build"} if folder == str(source) else subfolders)
        for name in sorted(files):
            if not name.endswith(".md"):
                digest.update(name.encode() + Path(folder, name).read_bytes())
    return digest.hexdigest()


class Workbench:
    def __init__(self, root: Path, mutants: list[Mutant], most_seconds: float) -> None:
        """`mutants` is every one that there is, so that one build serves every seed."""
        self.most_seconds = most_seconds
        self.source = (root / "build/mutate/tensan").resolve()
        self.source.mkdir(parents=True, exist_ok=True)
        self.lock = (self.source.parent / "lock").open("w")
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem(f"another ci/mutate is using {self.source}") from None
        # Only files that differ get a new date, so the builds of an earlier run stay useful.
        excluded = ("--exclude=/build", "--exclude=/.git", "--exclude=/.cache")
        copy = ("rsync", "-rlp", "--checksum", "--delete", *excluded, f"{root}/", self.source)
        subprocess.run(copy, check=True)

        self.mutants = mutants
        self.builds: dict[str, Build] = {}
        self.catchers: dict[str, set[str]] = {}
        measured = self.build_for(MEASURED_PRESET)
        self.coverage = Coverage(measured, version_of(self.source))

    def build_for(self, preset: str) -> Build:
        if preset not in self.builds:
            print(f"Building the {preset} preset in {self.source}", flush=True)
            is_measured = preset == MEASURED_PRESET
            files = {m.path for m in self.mutants if is_measured or preset_for(m) == preset}
            self.builds[preset] = Build(self.source, preset)
            self.builds[preset].prepare(files)
        return self.builds[preset]

    def seconds_of(self, test: str) -> float:
        return self.coverage.profiles[test].seconds if test in self.coverage.profiles else 1

    def choose_tests(self, mutant: Mutant) -> list[tuple[Build, list[str]]]:
        """A test runs in the preset that suits the mutant, unless that preset lacks it."""
        measured, preset = self.builds[MEASURED_PRESET], preset_for(mutant)
        if not measured.compile(*measured.objects_of(mutant.path)):
            raise Problem(f"{mutant.path} no longer compiles; see {measured.log}")
        tests = self.coverage.tests_of(mutant.path, mutant.line())
        # Coverage says nothing of the code and the tests that only a sanitized build has.
        if not tests and preset != MEASURED_PRESET:
            preset = "tsan" if is_for_tsan(mutant) else "asan"
            labels = SUITES_FOR_SANITIZER[preset]
            tests = [name for name, test in measured.tests.items() if test.label() in labels]
        suited = self.build_for(preset)
        tests += [name for name in suited.tests if name not in measured.tests]
        tests = self.in_order({**measured.tests, **suited.tests}, tests, mutant.path)
        totals = accumulate(map(self.seconds_of, tests))
        tests = [name for name, total in zip(tests, totals) if total <= self.most_seconds]
        return [
            (suited, [name for name in tests if name in suited.tests]),
            (measured, [name for name in tests if name not in suited.tests]),
        ]

    def in_order(self, known: dict[str, Test], tests: list[str], file: str) -> list[str]:
        """Each suite gets an equal share of the time, and starts with the likeliest catchers."""
        focus = self.coverage.focus_on(file)
        spent: Counter[str] = Counter()
        start = {}
        for name in sorted(tests, key=lambda name: self.seconds_of(name) / focus.get(name, 1) ** 2):
            spent[known[name].label()] += round(1000 * self.seconds_of(name))
            start[name] = spent[known[name].label()]
        return sorted(tests, key=start.__getitem__)

    def first_failure(self, build: Build, tests: list[str]) -> str | None:
        """A test that takes far longer than usual has hung, and so fails."""
        slowdown = 3 if build.preset == MEASURED_PRESET else 20
        plan: dict[str, dict[str, Any]] = {
            name: {**profile_setting(os.devnull), "TIMEOUT": 15 + slowdown * self.seconds_of(name)}
            for name in tests
        }
        return next(iter(build.test(plan, "--stop-on-failure").failed), None)

    def try_mutant(self, mutant: Mutant) -> Verdict | None:
        """Returns None if it does not compile."""
        rounds = self.choose_tests(mutant)
        suited = rounds[0][0]
        verdict = Verdict(suited.preset, sum(len(tests) for _, tests in rounds))
        file = self.source / mutant.path
        file.write_text(mutant.text())
        try:
            if not suited.compile(*suited.objects_of(mutant.path)):
                return None
            for build, tests in rounds:
                if not tests:
                    continue
                if not build.compile():
                    return None
                if catcher := self.first_failure(build, tests):
                    self.catchers.setdefault(build.preset, set()).add(catcher)
                    verdict.caught_by = catcher
                    break
        finally:
            file.write_text(mutant.source)
        return verdict

    def confirm_catches(self) -> None:
        """A test that fails without a mutant too has caught nothing."""
        for preset, tests in self.catchers.items():
            build = self.builds[preset]
            if not build.compile():
                raise Problem(f"the {preset} preset no longer builds; see {build.log}")
            if failure := self.first_failure(build, sorted(tests)):
                raise Problem(f"{failure} fails without any mutant; see {build.log}")
