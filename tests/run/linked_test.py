"""A program that links tensan gives its own findings to `tensan run` too."""

import os

from harness import RunTest

WAIT_IN_TASK, LOST_ERROR, CRASH, OPERATORS = os.environ["LINKED_PROGRAMS"].split(":")


class Linked(RunTest):
    def test_an_error_is_shown_once_and_counted(self):
        result = self.check(WAIT_IN_TASK, "faulty")
        self.assertEqual((result.returncode, result.kinds), (66, ["wait-in-task"]))
        self.assertEqual(result.stderr.count("ERROR: tensan: wait-in-task"), 1)
        self.assertIn("\ntensan: 1 error, 0 warnings;", result.stderr)
        result = self.check(WAIT_IN_TASK, "fixed")
        self.assertEqual((result.returncode, result.kinds), (0, []))

    def test_a_parent_that_hides_the_report_and_the_status_still_gets_both(self):
        result = self.check("sh", "-c", '"$0" faulty 2>own; echo $?', WAIT_IN_TASK)
        self.assertEqual((result.returncode, result.kinds), (66, ["wait-in-task"]))
        self.assertEqual(result.stdout, "66\n")
        for text in (result.stderr, (self.folder / "own").read_text()):
            self.assertIn("SUMMARY: tensan: wait-in-task", text)

    def test_a_warning_leaves_the_status(self):
        result = self.check(LOST_ERROR, "faulty", env={"TENSAN_OPTIONS": "json_path=also"})
        self.assertEqual((result.returncode, result.kinds), (0, ["lost-error"]))
        self.assertIn("\ntensan: 0 errors, 1 warning;", result.stderr)
        self.assertEqual(len((self.folder / "also").read_text().splitlines()), 1)

    def test_a_crash_is_one_finding(self):
        result = self.check(CRASH, "faulty")
        self.assertEqual((result.returncode, result.kinds), (66, ["crash"]))
        self.assertEqual(result.findings[0]["task"], "decode")

    def test_an_audit_gives_its_shrunk_case_alone(self):
        result = self.check(OPERATORS, "chunk_boundary_faulty")
        self.assertEqual((result.returncode, result.kinds), (66, ["wrong-result"]), result.stderr)
        self.assertIn("\ntensan: 1 error, 0 warnings;", result.stderr)
