"""Every array of every entry point is reported when it is one element short, and not before."""

import os

from harness import RunTest


class ShortArrays(RunTest):
    def test_each_is_reported(self):
        result = self.check(
            os.environ["SHORT_ARRAYS"],
            os.environ["EMPTY_LIBRARY"],
            env={"TENSAN_OPTIONS": "halt_on_error=0:stack_trace_depth=0"},
        )
        lines = set(result.stdout.splitlines())
        unused = {line for line in lines if line.endswith(" unused")}
        # These routines never use these arrays. The two-stage solvers cannot yet find eigenvectors.
        for line in unused:
            self.assertRegex(line, r"(_2stage \w+|[cz]trsyl3 swork|[cz]hgeqz rwork|trexc work) ")
        self.assertGreater(len(lines), 20000)

        reported = {
            " ".join(
                [
                    finding["message"].split()[0],
                    finding["argument"],
                    "rows" if "row-major" in finding["message"] else "columns",
                ]
            )
            for finding in result.findings
        }
        self.assertEqual(set(result.kinds), {"blas-short-array"})
        self.assertEqual(reported, lines - unused)
        self.assertEqual(len(result.findings), len(reported))
