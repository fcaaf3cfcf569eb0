"""Runs a command with and without `tensan run`, and compares findings with known_findings.txt."""

import collections
import dataclasses
import json
import os
import pathlib
import re
import subprocess
import tempfile

KNOWN_FINDINGS = pathlib.Path(__file__).with_name("known_findings.txt")


@dataclasses.dataclass
class Run:
    status: int
    output: str
    findings: list
    closing_line: str


def run(command, tensan=None, *, text_in="", environment=None, options=""):
    """The output includes the files that the command leaves in its folder."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, log = pathlib.Path(scratch, "work"), pathlib.Path(scratch, "findings.jsonl")
        folder.mkdir()
        log.touch()
        variables = {**os.environ, **(environment or {})}
        if tensan:
            given = variables.get("TENSAN_OPTIONS", "")
            variables["TENSAN_OPTIONS"] = f"halt_on_error=0:{given}:{options}"
            command = [tensan, "run", "--json", log, "--timeout", "3000", "--", *command]
        result = subprocess.run(
            command,
            input=text_in,
            cwd=folder,
            env=variables,
            text=True,
            errors="replace",
            capture_output=True,
            check=False,
        )
        files = "".join(path.read_text(errors="replace") for path in sorted(folder.glob("*.out")))
        findings = [json.loads(line) for line in log.read_text().splitlines()]
    return Run(
        result.returncode,
        result.stdout + files,
        findings,
        result.stderr.splitlines()[-1] if tensan else "",
    )


def pattern_of(words):
    return re.compile(" ".join(f"(?:{word})" for word in words))


def read_known():
    """Each line is a suite, a kind, a routine and an argument, as regular expressions."""
    lines = (line.partition("#")[0].split() for line in KNOWN_FINDINGS.read_text().splitlines())
    return [words for words in lines if words]


def key_of(suite, finding):
    return " ".join(
        [suite, finding["kind"], finding.get("routine", "-"), finding.get("argument", "-")]
    )


def not_found(suite, findings):
    """The suite's known findings that are not among these."""
    return [
        " ".join(words)
        for words in read_known()
        if re.fullmatch(words[0], suite)
        and not any(pattern_of(words).fullmatch(key_of(suite, each)) for each in findings)
    ]


def unexplained(suite, findings, severities=("error",)):
    """Describes each sort of finding that is not a known one."""
    known = [pattern_of(words) for words in read_known()]
    sorts = collections.defaultdict(list)
    for finding in findings:
        key = key_of(suite, finding)
        if finding["severity"] in severities and not any(each.fullmatch(key) for each in known):
            sorts[key].append(finding)
    return [
        f"{key}, {len(found)} times: {found[0]['message']}{python_line(found[0])}"
        for key, found in sorts.items()
    ]


def python_line(finding):
    frames = [
        frame
        for stack in finding["stacks"]
        if stack.get("language") == "python"
        for frame in stack["frames"]
        if frame["function"].startswith("test")
    ]
    return f"\n  from {frames[0]['file']}:{frames[0]['line']}" if frames else ""


def calls_checked(result):
    found = re.search(r"(\d+) BLAS or LAPACK calls? checked", result.closing_line)
    return int(found.group(1)) if found else 0
