"""`tensan check`, and what else is generated from the records."""

import pathlib

from harness import CliTest

DOCS = pathlib.Path(__file__).resolve().parents[2] / "docs"


class Check(CliTest):
    def test_the_table_in_the_docs_is_current(self):
        self.assertEqual(self.succeed("ops --markdown").decode(),
                         (DOCS / "operator-table.md").read_text(),
                         "run: tensan ops --markdown > docs/operator-table.md")

    def test_tensan_op_runs_every_operator(self):
        self.succeed("check --cases 1 --size 0 --save cases")
        commands = list(self.folder.glob("cases/*/0/command"))
        self.assertEqual(len(commands), 90)
        for command in commands:
            self.folder = command.parent
            self.succeed(command.read_text().removeprefix("tensan "))
            self.assertTrue((self.folder / "out0.npy").exists())

    def test_it_lists_what_passed_in_order(self):
        lines = self.succeed("check sigmoid erf --cases 3 --size 0").decode().splitlines()
        self.assertEqual([line for line in lines if not line.startswith(" ")],
                         ["sigmoid  passed 3 cases", "erf      passed 3 cases",
                          "2 of 2 operators passed"])

    def test_it_says_what_each_check_reached(self):
        text = self.succeed("check argsort --cases 40 --size 5000 --skip operands").decode()
        self.assertRegex(text, r"\n  1 to 10\d\d\d elements: bounds, garbage, values")
        self.assertRegex(text, r"\n  (\d+ to )?\d{1,4} elements?: arguments")
        self.assertIn("\n  did not apply: gradients (the record has no gradient), in-place (", text)
        self.assertIn("\n  left out: operands\n", text)

    def test_a_check_that_does_not_apply_earns_no_pass(self):
        for more in ["", "--case float32:0:"]:
            result = self.start(f"check argsort --only gradients {more}")
            self.assertEqual(result.returncode, 66)
            self.assertIn(b"tensan: nothing-checked", result.stderr)

    def test_an_audit_of_all_passes_over_those_that_the_check_does_not_apply_to(self):
        text = self.succeed("check --only in-place --cases 12 --size 0").decode()
        self.assertRegex(text, "^not audited, since no check that was asked for applies: .*argsort")
        self.assertNotIn("of 90", text)

    def test_a_replay_names_its_call(self):
        self.assertEqual(self.succeed("check exp --case float64:0:010002"), b"exp(x=float64(3,))\n")

    def test_bad_usage(self):
        for arguments, cause in [("check softmx", "did you mean 'softmax'?"),
                                 ("check --only value", "did you mean 'values'?"),
                                 ("check --only values --skip values", "every check is left out"),
                                 ("check --cases 0", "at least 1 case"),
                                 ("check --timeout nan", "expected a timeout"),
                                 ("check --case float32:0:", "one operator's name"),
                                 ("check erf --case int8:0:", "expected a case in float16"),
                                 ("check erf --case 'float32;0'", "expected a case such as"),
                                 ("check erf --save /dev/null/cases", "cannot create")]:
            with self.subTest(arguments):
                result = self.start(arguments)
                self.assertEqual(result.returncode, 2)
                self.assertIn(cause, result.stderr.decode())
