"""The fuzzing scripts, run on a faulty specimen and then on its corrected twin."""

import base64
import hashlib
import pathlib
import re
import shutil
import subprocess

from harness import PROGRAMS, NightlyTest

SCRIPTS = pathlib.Path(__file__).resolve().parents[2] / "ci"
FUZZER = "suppressions_fuzzer"


class FuzzingTest(NightlyTest):
    def use(self, program):
        link = self.folder / "build/fuzz/bin" / FUZZER
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(PROGRAMS / program)

    def shell(self, status, command):
        result = subprocess.run(
            ["bash", "-c", f"source ci/lib/fuzzing.sh; TENSAN_CORPUS=corpus; {command}"],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
            text=True,
            errors="replace",
        )
        self.assertEqual(result.returncode, status, result.stdout)
        return result.stdout

    def inputs(self, folder):
        return [path.read_bytes() for path in (self.folder / folder / FUZZER).iterdir()]

    def test_a_crash_is_minimised_kept_and_made_a_test(self):
        shutil.copytree(SCRIPTS, self.folder / "ci")
        self.write(f"fuzz/{FUZZER}.cpp", "")
        self.write(
            f"fuzz/corpus/{FUZZER}/seed", "\1\0\6\7" + "\0" * 60
        )  # The pattern a$, on aaa...
        self.use("specimen_suppressions_search")
        output = self.shell(1, f"fuzz_for {FUZZER} 60")
        (crash,) = self.inputs("corpus/crashes")
        self.assertLess(len(crash), 32)
        self.assertRegex(output, "the input is the pattern '.*' on '")
        (given,) = re.findall(f"to replay this run: ci/fuzz {FUZZER} --replay (.*)", output)
        self.assertEqual(given, "base64:" + base64.b64encode(crash).decode())

        self.assertIn(given, self.shell(1, f"fuzz_for {FUZZER} 60"))
        self.assertEqual(self.inputs("corpus/crashes"), [crash])

        self.shell(0, f"ci/fuzz {FUZZER} --keep {given}")
        self.assertIn(crash, self.inputs("fuzz/corpus"))

        self.use(FUZZER)
        comments = {f"\0#x{number:02}" for number in range(40)}  # All take the same path.
        for text in comments:
            self.write(f"corpus/{FUZZER}/{hashlib.sha1(text.encode()).hexdigest()}", text)
        self.write(f"corpus/{FUZZER}/named by hand", "")
        self.write(f"corpus/crashes/{FUZZER}/crash-1", "it failed once")
        self.assertIn("No longer fails", self.shell(0, f"fuzz_for {FUZZER} 1"))
        self.assertEqual(self.inputs("corpus/crashes"), [])
        self.assertEqual(self.inputs("corpus/unconfirmed"), [b"it failed once"])
        self.assertEqual(self.read(f"corpus/{FUZZER}/named by hand"), "")
        self.assertLessEqual(sum(text.encode() in self.inputs("corpus") for text in comments), 1)
        self.assertGreater(len(self.inputs("corpus")), 1)
