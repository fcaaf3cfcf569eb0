"""One preset's build of the scratch copy, and its tests."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable
from xml.etree import ElementTree

JOBS = len(os.sched_getaffinity(0))


class Problem(Exception):
    """Something that makes the measurement impossible."""


@dataclass
class Test:
    name: str
    command: list[str]
    properties: dict[str, Any]

    def label(self) -> str:
        return str(self.properties.get("LABELS", [""])[0])


@dataclass
class Results:
    seconds: dict[str, float]  # Of the tests that passed.
    failed: list[str]


def cmake_text(value: Any) -> str:
    """A bracket argument, in which nothing is special."""
    if isinstance(value, list):
        value = ";".join(str(item).replace(";", "\\;") for item in value)
    return f"[=====[\n{value}]=====]"


class Build:
    def __init__(self, source: Path, preset: str) -> None:
        self.source = source
        self.preset = preset
        self.folder = source / "build" / preset
        self.log = source / "build" / f"{preset}.log"
        self.tests: dict[str, Test] = {}

    def run(self, *command: str | Path) -> bool:
        with self.log.open("w") as log:
            process = subprocess.run(
                command, cwd=self.source, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return process.returncode == 0

    def prepare(self, mutated_files: Iterable[str], *options: str) -> None:
        """Builds the unchanged code. The files that get mutants are each compiled alone."""
        self.folder.mkdir(parents=True, exist_ok=True)
        files = " ".join(cmake_text(self.source / file) for file in sorted(mutated_files))
        script = self.folder / "separate_files.cmake"
        text = f"set(separate_files {files})\n" + SEPARATE_FILES
        if not script.exists() or script.read_text() != text:
            script.write_text(text)
        # A mutant may leave a variable unused, or a lock's annotation unmet.
        settings = ("-DTENSAN_WERROR=OFF", f"-DCMAKE_PROJECT_INCLUDE={script}", *options)
        if not (self.run("cmake", "--preset", self.preset, *settings) and self.compile()):
            raise Problem(f"the {self.preset} preset does not build; see {self.log}")
        listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=self.folder)
        for test in json.loads(listing)["tests"]:
            properties = {each["name"]: each["value"] for each in test.get("properties", [])}
            self.tests[test["name"]] = Test(test["name"], test["command"], properties)

    def compile(self, *targets: Path) -> bool:
        names = (str(target.relative_to(self.folder)) for target in targets)
        return self.run("ninja", "-C", self.folder, "-j", str(JOBS), *names)

    def setting(self, name: str) -> str:
        cache = (self.folder / "CMakeCache.txt").read_text()
        return str(re.findall(rf"^{name}:\w+=(.*)", cache, re.MULTILINE)[0])

    def objects_of(self, file: str) -> list[Path]:
        commands = json.loads((self.folder / "compile_commands.json").read_text())
        return [
            self.folder / re.findall(r' -o "?(.+?\.o)"? ', each["command"])[0]
            for each in commands
            if each["file"] == str(self.source / file)
        ]

    def test(self, plan: dict[str, dict[str, Any]], *options: str) -> Results:
        """Runs tests in the plan's order. Each has properties to add to its own."""
        folder = self.folder / "selected"
        folder.mkdir(exist_ok=True)
        lines = []
        for index, (name, extra) in enumerate(plan.items()):
            test = self.tests[name]
            properties = {**test.properties, **extra, "COST": len(plan) - index}
            values = [name, "PROPERTIES", *(each for pair in properties.items() for each in pair)]
            lines.append(f"add_test({' '.join(map(cmake_text, [name, *test.command]))})\n")
            lines.append(f"set_tests_properties({' '.join(map(cmake_text, values))})\n")
        (folder / "CTestTestfile.cmake").write_text("".join(lines))
        # CTest would start with the tests that failed last time.
        (folder / "Testing/Temporary/CTestCostData.txt").unlink(missing_ok=True)
        report = folder / "results.xml"
        report.unlink(missing_ok=True)
        command = ("ctest", "--test-dir", folder, "-j", str(JOBS), "--output-on-failure")
        self.run(*command, "--output-junit", report, *options)
        cases = ElementTree.parse(report).findall("testcase")
        return Results(
            {c.attrib["name"]: float(c.attrib["time"]) for c in cases if c.get("status") == "run"},
            [c.attrib["name"] for c in cases if c.get("status") == "fail"],
        )


# A source's properties belong to the folder whose target compiles it.
SEPARATE_FILES = """
function(separate_files_below folder)
  set_source_files_properties(${separate_files} DIRECTORY "${folder}"
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    separate_files_below("${child}")
  endforeach()
endfunction()
cmake_language(DEFER CALL separate_files_below "${PROJECT_SOURCE_DIR}")
"""
