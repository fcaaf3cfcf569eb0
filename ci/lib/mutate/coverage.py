"""Which tests run each line, from one profile for each test."""

import json
import pickle
import shutil
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from sys import intern

from .build import JOBS, Build, Problem

# A quicker test is not worth asking about: it is run if it enters the line's function.
LEAST_SECONDS_TO_ASK = 0.4


@dataclass
class Profile:
    path: Path
    seconds: float
    functions: frozenset[str]  # Those that the test enters.


def output_of(*command: str | Path) -> str:
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode != 0:
        raise Problem(f"{command[0]} failed: {process.stderr}")
    return process.stdout


def profile_setting(path: str | Path) -> dict[str, list[str]]:
    return {"ENVIRONMENT_MODIFICATION": [f"LLVM_PROFILE_FILE=set:{path}"]}


class Coverage:
    def __init__(self, build: Build, version: str) -> None:
        """Runs every test, unless that has been done for this version of the sources."""
        self.build = build
        self.folder = build.folder / "test-profiles"
        self.profdata = build.setting("TENSAN_LLVM_profdata")
        self.cov = build.setting("TENSAN_LLVM_cov")
        index = self.folder / version
        if not index.exists():
            print("Finding out which tests run which lines", flush=True)
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir()
            index.write_bytes(pickle.dumps(self.measure()))
        self.profiles: dict[str, Profile] = pickle.loads(index.read_bytes())

    def measure(self) -> dict[str, Profile]:
        folders = {name: self.folder / str(number) for number, name in enumerate(self.build.tests)}
        plan = {name: profile_setting(folders[name] / "%m%c.profraw") for name in folders}
        results = self.build.test(plan, "--timeout", "900")
        if results.failed:
            raise Problem(f"{results.failed[0]} fails without any mutant; see {self.build.log}")

        def merge(name: str) -> Profile:
            path = folders[name].with_suffix(".profdata")
            functions = []
            if raw := list(folders[name].glob("*.profraw")):
                output_of(self.profdata, "merge", "--sparse", "-j=1", "-o", path, *raw)
                functions = output_of(self.profdata, "show", "--covered", path).splitlines()
                shutil.rmtree(folders[name])
            return Profile(path, results.seconds[name], frozenset(map(intern, functions)))

        with ThreadPoolExecutor(JOBS) as pool:
            return dict(zip(results.seconds, pool.map(merge, results.seconds)))

    def export(self, file: str, profile: Profile, *options: str) -> str:
        objects = (f"-object={path}" for path in self.build.objects_of(file))
        source = str(self.build.source / file)
        arguments = (f"-instr-profile={profile.path}", *objects, "-sources", source)
        return output_of(self.cov, "export", "-skip-expansions", *options, *arguments)

    def functions_in(self, file: str) -> dict[str, range]:
        """Gives the lines of each."""
        some_profile = next(each for each in self.profiles.values() if each.functions)
        functions = json.loads(self.export(file, some_profile))["data"][0]["functions"]
        # A function's first region is its body: first line and column, last line and column.
        return {
            function["name"]: range(function["regions"][0][0], function["regions"][0][2] + 1)
            for function in functions
            if function["filenames"][0] == str(self.build.source / file)
        }

    def functions_around(self, file: str, line: int) -> set[str]:
        """For a line outside every function, such as a constant's, all those of the file."""
        functions = self.functions_in(file)
        return {name for name in functions if line in functions[name]} or set(functions)

    def focus_on(self, file: str) -> dict[str, float]:
        """How much each test is about a file. A function's tests share one point for it."""
        focus: dict[str, float] = defaultdict(float)
        for function in self.functions_in(file):
            tests = [name for name, each in self.profiles.items() if function in each.functions]
            for name in tests:
                focus[name] += 1 / len(tests)
        return focus

    def tests_of(self, file: str, line: int) -> list[str]:
        """The build must be of the unchanged code."""
        functions = self.functions_around(file, line)

        def runs_line(profile: Profile) -> bool:
            return not functions.isdisjoint(profile.functions) and (
                profile.seconds < LEAST_SECONDS_TO_ASK
                or f"\nDA:{line},0\n" not in self.export(file, profile, "-format=lcov")
            )

        with ThreadPoolExecutor(JOBS) as pool:
            answers = pool.map(runs_line, self.profiles.values())
            return [name for name, runs in zip(self.profiles, answers) if runs]
