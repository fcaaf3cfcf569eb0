"""Runs `tensan nightly` on plans of small stages, and on small projects."""

import json
import os
import pathlib
import shlex
import subprocess
import tempfile
import unittest

TENSAN = os.environ["TENSAN"]
PROGRAMS = pathlib.Path(TENSAN).parent
ROOT = pathlib.Path(__file__).resolve().parents[2]
NO_BUILDS = 'builds = []\nnightly_command = "one-stage"\nfuzz.command = "ci/fuzz"\n'


def table(title, **keys):
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items()]
    return "".join([f"[[{title}]]\n", *lines])


def stage(name, command, kind="check", needs="", seconds=30, **more):
    more.update(needs=needs.split(), seconds=seconds, test_command="one-test")
    return table("stage", name=name, command=command, kind=kind, **more)


def setup_for(stages, command):
    return table("setup", stages=[stages], command=command)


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
    revision = ""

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
        """With None for `stages`, it runs on the project in the folder, as that is."""
        if stages is not None:
            self.write("plan", NO_BUILDS + "".join(stages))
            options = ["--config=plan", *options]
        mode = {"run": ["nightly"], "fuzz": ["fuzz"]}.get(command, ["nightly", f"--{command}"])
        return subprocess.Popen(
            [TENSAN, *mode, "--out=out", "--corpus=corpus", *options],
            env={**os.environ, "GITHUB_SHA": self.revision},
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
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
