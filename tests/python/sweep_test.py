"""`tensan sweep`, on a specimen and its corrected twin."""

import json
import os
import pathlib
import shlex
import signal
import sys

from harness import TENSAN, Case, build_specimen

# Each function's kind of finding, and whether well-formed input is enough to show it.
PLANTED = {
    "inner": ("heap-overflow", False),
    "energy": ("heap-overflow", True),
    "norm": ("heap-overflow", True),
    "total": ("heap-overflow", True),
    "largest": ("heap-overflow", True),
    "last_index": ("crash", True),
    "exponent": ("hang", False),
    "row_or_column_sums": ("blas-short-array", True),
}
SWEEP = (TENSAN, "sweep", "--json", "found.json", "--seconds", "240")


class SweepTest(Case):
    def found(self):
        return list(map(json.loads, (self.folder / "found.json").read_text().splitlines()))

    def test_the_specimen(self):
        build_specimen(self.folder)
        output = self.expect(66, *SWEEP, "planted")
        found = self.found()
        verdicts = {each["function"]: (each["kind"], each["well_formed"]) for each in found[::-1]}
        self.assertEqual(verdicts, {f"planted.{name}": v for name, v in PLANTED.items()}, output)
        flags = [each["well_formed"] for each in found]
        self.assertEqual(flags, sorted(flags, reverse=True))
        (blas,) = [each for each in found if "routine" in each]
        self.assertEqual((blas["routine"], blas["argument"]), ("dgemv", "y"))
        self.assertIn("8 of 9 functions reached", output)
        self.assertIn("Never accepted a call:\n  planted.refuse: TypeError: nothing will", output)
        self.assertIn("a path or a command: planted.save", output)
        self.assertFalse((self.folder / "was_called").exists())

        grouped = self.expect(66, TENSAN, "report", "found.json")
        self.assertIn("blas-short-array", grouped)
        for each in found:
            self.assertLess(len(pathlib.Path(each["input"]).read_text().splitlines()), 9)
            if each["kind"] != "hang":
                replayed = self.expect(66, TENSAN, *shlex.split(each["replay"][0])[1:])
                self.assertIn(f"ERROR: tensan: {each['kind']}", replayed)

    def test_the_twin(self):
        build_specimen(self.folder, "-DFIXED")
        output = self.expect(0, *SWEEP, "--seconds=20", "planted")
        self.assertIn("0 faults, 0 with well-formed input; 8 of 9 functions reached", output)
        self.assertEqual(self.found(), [])
        self.assertFalse((self.folder / "tensan-sweep").exists())

    def test_a_seed_repeats_a_run(self):
        build_specimen(self.folder)

        def ending(*options):
            output = self.expect(
                66, *SWEEP, *options, "planted.row_or_column_sums", "planted.total"
            )
            return output[output.index("Faults with"):].rpartition(", with seed")[0]

        first = ending("--seed=5", "--jobs=1")
        self.assertEqual(ending("--seed=5", "--jobs=2"), first)
        self.assertNotEqual(ending("--seed=6"), first)

    def test_an_interrupt_keeps_what_was_found(self):
        build_specimen(self.folder)
        with self.start(*SWEEP, "planted") as process:
            next(line for line in process.stdout if "] found planted." in line)
            process.send_signal(signal.SIGINT)
            output = process.stdout.read()
        self.assertEqual(process.returncode, 66, output)
        self.assertTrue(os.path.exists(self.found()[0]["input"]))

    def test_a_new_option_or_shape_in_blas_is_a_new_trait(self):
        build_specimen(self.folder, "-DFIXED")
        self.write(
            "traits.py",
            """
            import numpy as np, planted
            from tensan.observer import Observer
            observer = Observer()
            def traits(shape, axis):
                observer.take_call_traits()
                planted.row_or_column_sums(np.ones(shape), axis)
                return set(observer.take_call_traits())
            tall = traits((4, 3), "rows")
            assert tall and tall == traits((4, 3), "rows") == traits((9, 5), "rows")
            for other in ((4, 3), "columns"), ((3, 4), "rows"), ((4, 1), "rows"):
                assert traits(*other) - tall
            """,
        )
        self.expect(0, TENSAN, "run", "--", sys.executable, "traits.py")

    def test_calls_are_confined(self):
        self.write(
            "rough.py",
            """
            import os
            def litter(n: int):
                open("litter", "w").close()
            def hoard(n: int):
                kept = []
                while n == 64:
                    kept.append(b"x" * 10**8)
            def leave(n: int):
                os._exit(0) if n == 200 else None
            """,
        )
        output = self.expect(0, TENSAN, "sweep", "--seconds", "3", "rough")
        self.assertIn("0 faults", output)
        self.assertEqual([each.name for each in self.folder.iterdir()], ["rough.py"])

    def test_bad_input(self):
        self.write("broken.py", "raise OSError('no device')")
        self.write("dies.py", "import ctypes; ctypes.string_at(8)")
        self.write("empty.py", "")
        for arguments, message in [
            (["absent"], "cannot import absent"),
            (["empty.py"], "cannot import empty.py"),
            (["a; b"], "is not the name of a module"),
            (["broken"], "importing broken failed: OSError: no device"),
            (["dies"], "ERROR: tensan: crash"),
            (["empty"], "no function accepted a call"),
            (["--seconds=nan", "empty"], "is not a number above 0"),
            (["--json=absent/file", "empty"], "is not a folder"),
            (["--out=empty.py", "empty"], "is not a folder"),
        ]:
            with self.subTest(arguments):
                self.assertIn(message, self.expect(2, TENSAN, "sweep", *arguments))
