"""The contract generator, named by $GENERATOR, reads the notation of docs/contracts.md."""

import os
import pathlib
import re
import subprocess
import tempfile
import unittest

TABLE = pathlib.Path(__file__).parents[2] / "src/tensan/contracts/table"
USUAL = TABLE / "usual.contracts"
SCALE = "[sd]scal(n alpha x incx)\n  x: inout T[n]\n"


class Generator(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def start(self, *arguments):
        command = [os.environ["GENERATOR"], *arguments]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        return result.returncode, result.stderr

    def generate(self, table, *options):
        (self.folder / "table").write_text(table)
        return self.start(*options, ".", USUAL, "table")

    def written(self, name):
        return (self.folder / name).read_text()

    def test_every_routine_of_the_table_gets_a_record_and_an_entry_point(self):
        files = [USUAL, *sorted(set(TABLE.glob("*.contracts")) - {USUAL})]
        self.assertEqual(self.start(".", *files), (0, ""))
        heads = re.findall(r"(?m)^(\w*\[[^(]*)\(", "".join(file.read_text() for file in files))
        routines = sorted(
            before + precision + after
            for before, precisions, after in re.findall(r"(\w*)\[(\w*)\](\w*)", " ".join(heads))
            for precision in precisions or [""]
        )
        self.assertIn("izamax", routines)
        # They are searched by bisection, so the order matters.
        recorded = re.findall(r'"(\w+)"}, Precision', self.written("records.cpp"))
        self.assertEqual(recorded, sorted(recorded))
        self.assertEqual([name for name in recorded if "_batch" not in name], routines)
        fortran = re.findall(r"FORTRAN_ENTRY\(\d+, (\w+)\)", self.written("entry_points.def"))
        self.assertEqual(fortran, recorded)

    def test_every_routine_of_lapack_h_has_a_contract(self):
        files = [USUAL, *sorted(set(TABLE.glob("*.contracts")) - {USUAL})]
        self.assertEqual(self.start(".", *files), (0, ""))
        header = pathlib.Path(os.environ["LAPACK_HEADER"]).read_text()
        declared = set(re.findall(r"LAPACK_GLOBAL\w*\( *(\w+), *[A-Z]", header)) - {"lcname"}
        self.assertGreater(len(declared), 1300)
        recorded = re.findall(r'"(\w+)"}, Precision', self.written("records.cpp"))
        # docs/contracts.md names these as the only exceptions.
        unchecked = {precision + name for precision in "sdcz" for name in ("gedmd", "gedmdq")}
        self.assertEqual(declared - set(recorded) - unchecked, {"lsame"})

    def test_a_batched_routine_has_both_forms_in_both_interfaces(self):
        table = "library blas\n" + SCALE.replace("sd", "d") + "  batched\n"
        self.assertEqual(self.generate(table), (0, ""))
        self.assertEqual(
            re.findall(r", (\w+)\)", self.written("entry_points.def")),
            [
                prefix + "dscal" + suffix
                for suffix in ("", "_batch", "_batch_strided")
                for prefix in ("", "cblas_")
            ],
        )

    def test_c_forms_are_those_of_the_library_unless_the_entry_says_otherwise(self):
        for start, end, expected in [
            ("library blas\n", "", "dscal cblas_dscal sscal cblas_sscal"),
            ("library blas\n", "  c_forms none\n", "dscal sscal"),
            ("library blas\n", "  c_forms lapacke for sscal\n",
             "dscal cblas_dscal sscal LAPACKE_sscal"),
            ("library lapack\n", "  c_forms none for dscal\n",
             "dscal sscal LAPACKE_sscal LAPACKE_sscal_work"),
        ]:
            self.assertEqual(self.generate(start + SCALE + end), (0, ""))
            symbols = re.findall(r", (\w+)\)", self.written("entry_points.def"))
            self.assertEqual(symbols, expected.split())

    def test_a_misspelt_c_form_or_routine_is_refused(self):
        self.assertIn("unknown C form 'blas'", self.generate(SCALE + "  c_forms blas\n")[1])
        self.assertIn("'zscal' is not a", self.generate(SCALE + "  c_forms none for zscal\n")[1])

    def test_prototypes_follow_each_interface(self):
        table = (
            "[sz]pick(uplo n select a lda rcond work lwork info)\n"
            "  select: callback\n  a: in T[n, n]\n  lwork: length n\n"
        )
        declarations = "spick_ openblas_zpick_ LAPACKE_zpick LAPACKE_zpick_work\n"
        (self.folder / "declarations").write_text(declarations)
        self.assertEqual(self.generate(table, "--prototypes", "declarations"), (0, ""))
        self.assertEqual(
            re.findall(r'\((\w+), "(\w+)"', self.written("prototypes.def")),
            [
                ("spick_", "LIfSISSII"),
                ("openblas_zpick_", "LIfZIDZII"),
                ("LAPACKE_zpick", "ilifZiD"),
                ("LAPACKE_zpick_work", "ilifZiDZi"),
            ],
        )

    def test_comments_line_endings_and_continued_lines_change_nothing(self):
        self.assertEqual(self.generate(SCALE), (0, ""))
        plain = self.written("records.cpp")
        spread = "[sd]scal(n alpha  # why\r\n     x incx)\r\n\r\n# x: int\n  x: inout\n   T[n] ;\n"
        self.assertEqual(self.generate(spread), (0, ""))
        self.assertEqual(self.written("records.cpp"), plain)

    def test_a_mistake_is_named_with_its_line(self):
        for table, message in [
            ("[sd]scal n", "1: expected 'routines(arguments)'"),
            ("[sd]scal(n", "1: expected 'routines(arguments)'"),
            ("library cblas", "1: expected 'routines(arguments)'"),
            ("  x: int", "1: expected 'routines(arguments)'"),
            ("(n)", "1: expected 'routines(arguments)'"),
            ("dscal(n)", "1: 'dscal' has no precisions in brackets"),
            ("s[]cal(n)", "1: 's[]cal' has no precisions in brackets"),
            ("[sq]scal(n)", "1: '[sq]scal' has no precisions in brackets"),
            ("sd]scal(n)", "1: 'sd]scal' has no precisions in brackets"),
            ("s]scal(n)", "1: 's]scal' has no precisions in brackets"),
            ("[s]f(/)", "1: expected 'name' or 'name/versions', got '/'"),
            ("[s]f(n/)", "1: expected 'name' or 'name/versions', got 'n/'"),
            ("[s]f(n/sd/cz)", "1: expected 'name' or 'name/versions', got 'n/sd/cz'"),
            ("[s]f(n)\n  : min 1", "2: expected 'names: clauses'"),
            ("[s]f(n/zc)", "1: expected sd, cz, cblas, lapacke or fortran, got 'zc'"),
            (f"[s]f({'n' * 40})", f"1: '{'n' * 40}' is too long"),
            (f"[s]f({'n ' * 100})", "1: there are too many arguments"),
            ("[s]f(n x)", "1: nothing says what 'x' is"),
            ("[s]f(n)\n\n  n int", "3: expected 'names: clauses'"),
            ("[s]f(n)\n  m: int", "2: there is no argument 'm'"),
            ("[s]f(n)\n  n: minimum 1", "1: there is no clause 'minimum'"),
            ("[s]f(x)\n  x: in", "1: expected T, R, X, H, I or L, got ''"),
            ("[s]f(x)\n  x: in D[1]", "1: expected T, R, X, H, I or L, got 'D[1]'"),
            ("[s]f(x)\n  x: in T[1]; may_be y", "1: there is no argument 'y'"),
            ("[s]f(n x)\n  x: in T[n + 10", "1: '[n + 10' has no closing bracket"),
        ]:
            with self.subTest(table):
                expected = f"contract_generator: table:{message}\n"
                self.assertEqual(self.generate(table), (1, expected))

    def test_a_routine_has_one_entry(self):
        self.assertEqual(
            self.generate(SCALE + "[dz]scal(n)"), (1, "contract_generator: dscal has two entries\n")
        )

    def test_missing_files_are_named(self):
        for arguments, message in [
            ((".",), "expected OUT_FOLDER TABLE_FILE..."),
            (("--prototypes", "absent", ".", USUAL), "cannot read absent"),
            ((".", "absent"), "cannot read absent"),
            (("absent", USUAL), "cannot write absent/records.cpp"),
        ]:
            with self.subTest(message):
                self.assertEqual(self.start(*arguments), (1, f"contract_generator: {message}\n"))
