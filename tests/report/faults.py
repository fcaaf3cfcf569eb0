"""Builds and runs faults.c."""

import os
import pathlib
import re
import subprocess

from harness import ReportTest
from optional import require

SOURCE = pathlib.Path(__file__).with_name("faults.c").resolve()
LINES = {
    mark: number
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    for mark in re.findall(r"// at (\w+)", line)
}
# GCC's TSan cannot start with as much randomness in addresses as recent kernels have.
FIXED_ADDRESSES = ["setarch", "-R"] * (subprocess.call(["setarch", "-R", "true"]) == 0)


class FaultsTest(ReportTest):
    def build(self, compiler, *flags):
        if compiler == "gcc" and any(flag.startswith("-fsanitize=") for flag in flags):
            require("gcc_sanitizers")
        command = [require(compiler), "-g", *flags, SOURCE, "-o", self.folder / "app"]
        subprocess.run(command, check=True)

    def output(self, *runs, options="", before=()):
        environment = {**os.environ, **{f"{t}SAN_OPTIONS": options for t in ("A", "T", "UB")}}
        return "".join(
            subprocess.run(
                [*before, "./app", *arguments.split()],
                cwd=self.folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                check=False,
            ).stdout
            for arguments in runs
        )
