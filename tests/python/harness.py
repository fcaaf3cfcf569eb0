"""Runs the commands of the Python package in a scratch folder.

With $TENSAN, it tests the sources against that build. Otherwise it tests what pip has installed.
"""

import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import textwrap
import unittest

SPECIMEN = pathlib.Path(__file__).parents[2] / "sanitizers/specimens/sweep"
IS_INSTALLED = "TENSAN" not in os.environ
TENSAN = os.environ.get("TENSAN") or str(pathlib.Path(sys.executable).with_name("tensan"))


def build_specimen(folder, *flags):
    folder.mkdir(exist_ok=True)
    shutil.copy(SPECIMEN / "planted.py", folder)
    command = ["cc", "-g", "-O1", "-shared", "-fPIC", *flags, SPECIMEN / "planted.c"]
    command += ["-Wl,--no-as-needed", "-lblas", "-o", folder / "libplanted.so"]
    subprocess.run(command, check=True)


class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(suffix=" with a space")
        self.addCleanup(scratch.cleanup)
        self.folder = pathlib.Path(scratch.name).resolve()
        self.environment = {**os.environ, "COLUMNS": "200"}
        self.environment.pop("TENSAN_OPTIONS", None)
        if not IS_INSTALLED:
            self.environment["TENSAN_PROGRAM"] = TENSAN
            self.environment["PYTEST_PLUGINS"] = "tensan.pytest_plugin"
            self.environment["PYTHONDONTWRITEBYTECODE"] = "1"
            self.environment["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def start(self, *command):
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def expect(self, status, *command, typed=""):
        """Returns the command's output."""
        with self.start(*command) as process:
            output = process.communicate(typed)[0]
        self.assertEqual(process.returncode, status, output)
        return output
