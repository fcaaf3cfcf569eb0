"""`tensan fuzz`, on a faulty specimen and then on its corrected twin."""

import base64
import hashlib
import re

from harness import PROGRAMS, NightlyTest

FUZZER = "suppressions_fuzzer"

# Its fuzzer is only a stand-in, which the build replaces with one of ours.
PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(borrowed C)
add_executable({FUZZER} empty.c)
target_link_options({FUZZER} PRIVATE -fsanitize=fuzzer)
add_custom_target(borrow COMMAND ln -sf "${{PROJECT_SOURCE_DIR}}/chosen" {FUZZER})
"""


class FuzzingTest(NightlyTest):
    def use(self, program):
        (self.folder / "chosen").unlink(missing_ok=True)
        (self.folder / "chosen").symlink_to(PROGRAMS / program)

    def fuzz(self, status, *options):
        return self.drive(status, None, *options, command="fuzz")

    def inputs(self, folder):
        return [path.read_bytes() for path in (self.folder / folder / FUZZER).iterdir()]

    def test_a_crash_is_minimised_kept_and_made_a_test(self):
        self.write("CMakeLists.txt", PROJECT)
        self.write("empty.c", "// LLVMFuzzerTestOneInput")
        self.write("tensan.toml", '[fuzz]\nbuild_targets = ["borrow"]\nlongest_input_bytes = 128')
        self.write(
            f"fuzz/corpus/{FUZZER}/seed", "\1\0\6\7" + "\0" * 60
        )  # The pattern a$, on aaa...
        self.use("specimen_suppressions_search")
        output = self.fuzz(1)
        (crash,) = self.inputs("corpus/crashes")
        self.assertLess(len(crash), 32)
        self.assertRegex(output, "call: the pattern '.*' on '")
        (given,) = set(re.findall(f"replay: tensan fuzz {FUZZER} --replay (.*)", output))
        self.assertEqual(given, "base64:" + base64.b64encode(crash).decode())
        self.assertEqual(self.findings("status"), [("new",)])

        self.assertIn(given, self.fuzz(1, "--regress"))
        self.assertEqual(self.findings("status"), [("known",)])
        self.assertEqual(self.inputs("corpus/crashes"), [crash])
        self.assertIn("the input is the pattern", self.fuzz(1, FUZZER, "--replay", given))
        self.fuzz(0, FUZZER, "--keep", given)
        self.assertIn(crash, self.inputs("fuzz/corpus"))

        self.use(FUZZER)
        comments = {f"\0#x{number:02}" for number in range(40)}  # All take the same path.
        for text in comments:
            self.write(f"corpus/{FUZZER}/{hashlib.sha1(text.encode()).hexdigest()}", text)
        self.write(f"corpus/{FUZZER}/named by hand", "")
        self.write(f"corpus/crashes/{FUZZER}/crash-1", "it failed once")
        self.fuzz(0, "--seconds=1")
        self.assertEqual(self.findings("status"), [("fixed",)])
        self.assertEqual(self.inputs("corpus/crashes"), [])
        self.assertIn(crash, self.inputs("corpus"))
        self.assertEqual(self.inputs("corpus/unconfirmed"), [b"it failed once"])
        self.assertEqual(self.read(f"corpus/{FUZZER}/named by hand"), "")
        self.assertLessEqual(sum(text.encode() in self.inputs("corpus") for text in comments), 1)

        for options, message in [
            (["absent"], "unknown fuzzer"),
            ([FUZZER, "--replay=base64:!"], "is not base64"),
            ([FUZZER, "--keep=absent"], "cannot read"),
            (["--seconds=0"], "--seconds takes a number"),
        ]:
            self.assertIn(message, self.fuzz(2, *options))
