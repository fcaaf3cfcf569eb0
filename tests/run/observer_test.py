"""The functions through which an observer, such as pytest, gets the findings."""

import json

from tables import TableTest

PRELUDE = """
#include <signal.h>
#define CALL(name) FIND(RTLD_DEFAULT, tensan_##name)
static char *x, *y;
// Copies the new part of the journal to standard output, and then prints an empty line.
void show(void) {
  char piece[999];
  for (long size; (size = CALL(read_journal)(piece, sizeof piece)) > 0;) write(1, piece, size);
  write(1, "\\n", 1);
}
void step(void) { CALL(check_heap)(), show(), CALL(begin_step)("next"); }
"""


class Observer(TableTest):
    def observe(self, code, *flags):
        """Returns the run, with the messages that each show() has read as its `batches`."""
        self.build_table([f"CHECK((int)CALL(observe_v1)() == 1); {code}"], prelude=PRELUDE)
        env = {"TENSAN_OPTIONS": "symbolizer=none"}
        result = self.check("./table", "0", flags=flags, env=env)
        result.batches = [[]]
        for line in result.stdout.splitlines():
            if line:
                message = json.loads(json.loads(line)["finding"])["message"]
                result.batches[-1].append(message.partition("\n")[0])
            else:
                result.batches.append([])
        self.assertEqual(result.batches.pop(), [])
        return result

    def test_a_long_journal_is_read_once_and_a_finding_counts_unless_it_is_excused(self):
        result = self.observe(
            "x = malloc(8); TIMES(100) x[8] = 0, step(); "
            "TIMES(100) CALL(settle)(i + 1L, i == 7); x[8] = 0, step(), step()"
        )
        finding = "a write went 1 byte past the end of a heap block of 8 bytes"
        self.assertEqual(result.batches, [[finding]] * 101 + [[]])
        self.assertGreater(len(result.stdout), 1 << 16)
        self.assertIn("tensan: 2 errors, 0 warnings, 99 findings expected", result.stderr)
        self.assertEqual(result.stderr.count("ERROR"), 1)
        self.assertEqual([each["during"] for each in result.findings], ["next", "next"])

    def test_a_later_observer_reads_only_later_findings(self):
        code = "x = malloc(8), x[8] = 0; CALL(check_heap)(), show(); CALL(observe_v1)(), show()"
        self.assertEqual(list(map(len, self.observe(code).batches)), [1, 0])

    def test_after_a_step_each_block_can_show_a_new_fault_and_no_old_one(self):
        for heap, fault in [
            ("canary", "x[60] = 0"),
            ("canary", "*y = 0"),
            ("guard", "x[60] = 0"),
            ("guard", "x[-1] = 0"),
            ("guard", "x[64] = 0"),
        ]:
            with self.subTest(fault, heap=heap):
                code = f"x = malloc(60), free(y = malloc(16)); TIMES(2) {fault}, step(), step()"
                batches = self.observe(code, f"--heap={heap}").batches
                self.assertEqual(list(map(len, batches)), [1, 0, 1, 0])

    def test_a_write_that_runs_through_the_heap_ends_even_an_observer(self):
        walk = "x = valloc(kMiB) + kMiB; TIMES(%d) x[i * getpagesize()] = 0"
        codes = [walk % 63, walk % 64, "TIMES(99) x = malloc(16), x[16] = 0"]
        runs = [self.observe(f"{code}; show()", "--heap=guard") for code in codes]
        self.assertEqual([len(run.batches) for run in runs], [1, 0, 1])

    def test_a_check_survives_closed_pages_though_faults_are_blocked(self):
        code = (
            "x = valloc(kMiB); mprotect(x + kMiB, 1, PROT_NONE); sigset_t all = {0}; "
            "step(); sigprocmask(SIG_BLOCK, 0, &all); CHECK(sigisemptyset(&all)); "
            "sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0); step()"
        )
        result = self.observe(code)
        self.assertEqual((result.batches, result.returncode), ([[], []], 0))
