"""Runs `$TENSAN report` in a scratch folder, and writes reports in the sanitizers' shapes."""

import json
import os
import pathlib
import subprocess
import sys
import tempfile
import unittest


def stack(frames, address=0x55D0C1):
    return "".join(f"    #{i} {address + i:#x} in {frame}\n" for i, frame in enumerate(frames))


def asan(*frames, pid=7, kind="heap-buffer-overflow"):
    return (
        f"{'=' * 65}\n=={pid}==ERROR: AddressSanitizer: {kind} on address {pid * 64:#x} at pc 0x1\n"
        f"WRITE of size 4 at {pid * 64:#x} thread T{pid}\n{stack(frames, pid << 12)}\n"
        f"allocated by thread T0 here:\n{stack(['malloc (/bin/app+0x10)', 'make /p/a.c:3'])}\n"
        f"SUMMARY: AddressSanitizer: {kind} {' in '.join(reversed(frames[0].rsplit(' ', 1)))}\n"
        f"=={pid}==ABORTING\n"
    )


def race(first, second, pid=7):
    def side(frames):
        lines = (f"    #{i} {frame} (app+{0x100 + i:#x})\n" for i, frame in enumerate(frames))
        return "".join(lines) or "    [failed to restore the stack]\n"

    return (
        f"==================\nWARNING: ThreadSanitizer: data race (pid={pid})\n"
        f"  Write of size 4 at 0x7b04 by thread T1:\n{side(first)}\n"
        f"  Previous read of size 4 at 0x7b04 by main thread:\n{side(second)}\n"
        f"  Location is heap block of size 4 at 0x7b04 allocated by main thread:\n"
        f"{side([f'make{pid} /p/a.c:{pid}'])}\n"
        f"SUMMARY: ThreadSanitizer: data race /p/a.c:1 in f\n==================\n"
    )


def ours(kind, message, *frames, pid=7, severity="ERROR"):
    return (
        f"=={pid}=={severity}: tensan: {kind}\n{message}\n{stack(frames)}"
        f"hint: look closer\nSUMMARY: tensan: {kind}\n"
    )


def ubsan(place, message="signed integer overflow: 1 + 2147483647 cannot be represented"):
    return f"{place}: runtime error: {message}\n"


def outline(groups):
    """The kind, count and line of each group."""
    return sorted((g["kind"], g["count"], g.get("location", {}).get("line", 0)) for g in groups)


class ReportTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def write(self, name, contents):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    def read(self, name):
        return (self.folder / name).read_text()

    def report(self, *arguments, **options):
        command = [os.environ["TENSAN"], "report", *arguments]
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, check=False, **options
        )
        if b"\nSUMMARY: " in result.stderr:  # An assertion would mangle the program's own report.
            print("\n" + result.stderr.decode(errors="replace"), file=sys.stderr)
        return result

    def groups(self, log, *options):
        result = self.report("--json", "groups.json", *options, self.write("log", log))
        groups = [json.loads(line) for line in self.read("groups.json").split("\n") if line]
        has_error = any(group["severity"] == "error" and group["count"] for group in groups)
        self.assertEqual((result.returncode, result.stderr), (66 if has_error else 0, b""))
        return groups

    def assert_refused(self, pattern, *arguments, **options):
        result = self.report(*arguments, **options)
        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr.decode(), pattern)
