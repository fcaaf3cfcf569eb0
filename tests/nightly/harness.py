"""Runs the nightly's driver, which is beside $TENSAN, on plans of small stages."""

import json
import os
import pathlib
import shlex
import subprocess
import tempfile
import unittest

PROGRAMS = pathlib.Path(os.environ["TENSAN"]).parent


def stage(name, command, kind="check", needs="", seconds=30):
    return f"{name}\t{kind}\t{needs}\t{seconds}\tone-test\t{command}\n"


def setup_for(stages, command):
    return f"@setup\t{stages}\t{command}\n"


def report(function, pid=7):
    return (
        f"=={pid}==ERROR: AddressSanitizer: heap-use-after-free on address 0x1\n"
        f"    #0 0x1 in {function} /ci/src/a.c:2\nSUMMARY: AddressSanitizer: heap-use-after-free\n"
    )


def printing(text, status=0):
    return f"printf %b {shlex.quote(text.encode('unicode_escape').decode())}; exit {status}"


def is_running(process):
    return pathlib.Path(f"/proc/{int(process)}").exists()


class NightlyTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def start(self, stages, *options, command="run"):
        self.write("plan", "".join(stages))
        return subprocess.Popen(
            [
                PROGRAMS / "nightly",
                *([] if command == "run" else [f"--{command}"]),
                "--plan=plan",
                "--out=out",
                "--corpus=corpus",
                "--replay=one-stage",
                *options,
            ],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def drive(self, status, stages, *options, command="run"):
        with self.start(stages, *options, command=command) as process:
            output = process.stdout.read()
        self.assertEqual(process.returncode, status, output)
        return output

    def summary(self, out="out"):
        return json.loads(self.read(f"{out}/summary.json"))

    def outcomes(self, out="out"):
        return {stage["name"]: stage["outcome"] for stage in self.summary(out)["stages"]}

    def findings(self, *keys):
        return sorted(
            tuple(finding.get(key) for key in keys) for finding in self.summary()["findings"]
        )
