"""What the nightly reads from the logs of tests, fuzzers and coverage."""

import json
import shutil

from harness import ROOT, NightlyTest, printing, report, stage

PROGRESS = (
    "#2\tINITED cov: 10 ft: 11 corp: 1/1b exec/s: 0 rss: 50Mb\n"
    "#900\tDONE   cov: 25 ft: 40 corp: 9/41b lim: 4 exec/s: 450 rss: 50Mb\n"
    "stat::number_of_executed_units: 901\nstat::average_exec_per_sec:     451\n"
)


class FindingsTest(NightlyTest):
    def ctest(self, name, tests):
        """A stage that runs the real CTest."""
        self.write(
            f"{name}/CTestTestfile.cmake",
            "".join(
                f"add_test([[{test}]] bash -c [[{command}]])\n"
                f"set_tests_properties([[{test}]] PROPERTIES SKIP_RETURN_CODE 77)\n"
                for test, command in tests.items()
            ),
        )
        return stage(name, f"ctest --test-dir {name} --output-on-failure", kind="tests")

    def test_one_fault_in_several_tests_and_presets_is_one_finding(self):
        self.write("src/a.c", "int f() {\n  return *gone;\n}\n")
        nested = "1/1 Test #1: inner ....   Passed    0.01 sec\n"
        tests = {
            "ops.Sum<int>": printing(nested + report("f"), 66),
            "ops.Sound": printing(report("expected")),
            "ops.Absent": "exit 77",
            "check.Sum": printing(report("f", pid=8), 66),
        }
        self.drive(1, [self.ctest("asan", tests), self.ctest("fuzz", tests)])
        self.assertEqual(
            self.findings("count", "status", "replay"), [(4, "new", ["one-test 'ops.Sum<int>'"])]
        )
        self.assertEqual(
            self.summary()["stages"][0]["suites"],
            {
                "ops": {"passed": 1, "failed": 1, "skipped": 1},
                "check": {"passed": 0, "failed": 1, "skipped": 0},
            },
        )
        for text in (
            "failed, with 1 new finding",
            "return *gone;",
            "one-test &#39;ops.Sum&lt;int&gt;",
        ):
            self.assertIn(text, self.read("out/index.html"))

    def test_a_fault_stays_one_finding_whoever_calls_it(self):
        def called_by(caller):
            frame = f"    #1 0x2 in {caller} /ci/{caller}.c:5\nSUMMARY"
            return printing(report("f").replace("SUMMARY", frame), 66)

        both = self.ctest("asan", {"one": called_by("z"), "two": called_by("y")})
        blind = self.ctest("tsan", {"one": "false", "other": "false"})
        self.drive(1, [both, blind])
        self.assertEqual(
            self.findings("kind", "count", "tests"),
            [("failed-test", 1, ["other"]), ("heap-use-after-free", 3, ["two", "one"])],
        )
        more = self.ctest("asan", {"one": called_by("a"), "two": called_by("y")})
        self.drive(1, [more, blind])
        self.assertEqual(self.findings("status"), [("known",), ("known",)])

    def test_two_tools_at_one_line_are_one_finding(self):
        tsan = (
            "WARNING: ThreadSanitizer: heap-use-after-free (pid=7)\n"
            "  Write of size 1 at 0x1 by main thread:\n    #0 f /ci/src/a.c:2 (t+0x1)\n\n"
            "  Previous write of size 8 at 0x1 by main thread:\n    #0 g /ci/src/b.c:9 (t+0x2)\n\n"
            "SUMMARY: ThreadSanitizer: heap-use-after-free /ci/src/a.c:2 in f\n"
        )
        asan = report("f").replace("use-after-free", "buffer-overflow")
        logs = {"asan": asan, "tsan": tsan}
        self.drive(1, [self.ctest(name, {"it": printing(logs[name], 66)}) for name in logs])
        self.assertEqual(self.findings("kind", "count"), [("heap-buffer-overflow", 2)])

    def test_a_summary_of_the_first_release_is_a_baseline(self):
        stored = ROOT / "tests/report/stored/summary.json"
        self.drive(0, [stage("a", "true")], f"--baseline={stored}")
        present = [each for each in json.loads(stored.read_text())["findings"] if each["count"]]
        self.assertTrue(present)
        self.assertEqual(
            self.findings("fingerprint"), sorted((each["fingerprint"],) for each in present)
        )

    def test_a_failed_assertion_is_a_finding(self):
        output = "noise\n/ci/t.cpp:12: Failure\nExpected 1\n"
        self.drive(1, [self.ctest("gcc", {"ops.Sum": printing(output, 1)})])
        self.assertEqual(
            self.findings("kind", "subject", "location", "message"),
            [("failed-test", "ops.Sum", {"file": "/ci/t.cpp", "line": 12}, output[6:-1])],
        )

    def test_a_failure_with_only_a_message_is_known_by_its_name(self):
        failure = printing("==7==LeakSanitizer has encountered a fatal error.\n", 1)
        tests = self.ctest("a", {"ops.Sum": failure, "ops.Max": failure})
        self.drive(1, [tests, stage("b", failure)])
        self.assertEqual(
            self.findings("kind", "subject"),
            [("failed-stage", "b"), ("failed-test", "ops.Max"), ("failed-test", "ops.Sum")],
        )

    def test_a_fuzzer_whose_sanitizer_gave_up_does_not_pass(self):
        log = PROGRESS + "==7==LeakSanitizer has encountered a fatal error.\n"
        self.drive(1, [stage("a", printing(log), kind="fuzz")])
        self.assertEqual(self.findings("kind"), [("tool-failure",)])

    def test_the_scoreboard(self):
        self.drive(
            1,
            [
                self.ctest(
                    "asan",
                    {
                        "specimen.seen.faulty": "true",
                        "specimen.seen.fixed": "true",
                        "specimen.unseen.faulty": printing(report("other"), 1),
                        "specimen.unseen.fixed": "true",
                        "specimen.noisy.fixed": "false",
                        "specimen.noisy.faulty": "true",
                        "run.specimen.program": "true",
                        "specimen.a_fuzzer.search": "true",
                    },
                )
            ],
        )
        asan = self.summary()["stages"][0]
        self.assertEqual(
            asan["specimens"],
            {
                "seen": "caught",
                "unseen": "missed",
                "noisy": "false alarm",
                "program": "caught",
                "a_fuzzer": "caught",
            },
        )
        self.assertEqual(list(asan["search_seconds"]), ["a_fuzzer"])
        self.assertEqual(
            self.findings("kind", "subject"),
            [
                ("failed-test", "specimen.noisy.fixed"),
                ("undetected-specimen", "specimen.unseen.faulty"),
            ],
        )
        self.assertIn("3 of 5 caught", self.read("out/index.html"))

    def test_a_fault_that_stops_a_specimen_is_still_one_finding(self):
        elsewhere = report("g").replace("a.c:2", "a.c:9")
        searches = {
            "specimen.a_fuzzer.search": printing(report("f"), 1),
            "specimen.b_fuzzer.search": printing(elsewhere, 1),
            "specimen.c_fuzzer.search": printing(elsewhere, 1),
        }
        tests = {"ops.Sum": printing(report("f"), 66)}
        self.drive(1, [self.ctest("searches", searches), self.ctest("asan", tests)])
        self.assertCountEqual(
            self.findings("kind", "count", "replay"),
            [
                ("heap-use-after-free", 2, ["one-test ops.Sum"]),
                ("undetected-specimen", 1, ["one-test specimen.b_fuzzer.search"]),
                ("undetected-specimen", 1, ["one-test specimen.c_fuzzer.search"]),
            ],
        )
        self.assertEqual(self.summary()["stages"][0]["specimens"]["a_fuzzer"], "missed")

    def test_skipping_is_no_way_to_pass(self):
        self.drive(
            1,
            [
                self.ctest("a", {"ops.Sum": "exit 77"}),
                self.ctest("b", {"ops.Sum": "true", "specimen.x.faulty": "exit 77"}),
            ],
        )
        self.assertEqual(self.findings("kind"), [("failed-stage",), ("undetected-specimen",)])

    def test_a_fuzzers_figures(self):
        self.drive(
            0, [stage("a", printing(PROGRESS + "The corpus is pruned to 5 inputs.\n"), kind="fuzz")]
        )
        figures = self.summary()["stages"][0]["fuzzing"]
        self.assertEqual([edges for _, edges in figures.pop("coverage")], [10, 25])
        self.assertEqual(figures, {"inputs": 901, "inputs_per_second": 451, "corpus_inputs": 5})
        self.assertIn("From 10 to 25 edges", self.read("out/index.html"))

    def test_a_fuzzer_that_crashes_on_its_corpus_says_why_it_has_no_figures(self):
        self.drive(1, [stage("a", printing(report("f"), 1), kind="fuzz")])
        self.assertIn("did not get through its corpus", self.read("out/index.html"))

    def test_a_fuzzers_crash_has_the_command_for_its_smallest_input(self):
        again = (
            f"tensan: the input is f(x)\n{report('f', 8)}tensan: to replay this run: ci/fuzz a\n"
        )
        self.drive(1, [stage("a", printing(PROGRESS + report("f") + again), kind="fuzz")])
        self.assertEqual(self.findings("call", "replay"), [("f(x)", ["ci/fuzz a"])])

    def test_a_surviving_mutant_is_shown_as_a_diff_and_outlasts_a_merge(self):
        diff = "--- a/a.cpp\n+++ b/a.cpp\n@@ -1,2 +1,2 @@\n \n-if (a < b) {}\n+if (a <= b) {}\n"
        log = f"caught: first, by a.test\nsurvived: second\n{diff}\nfork: 1 of 2\ncaught 1 of 2\n"
        stages = [stage("mutation", printing(log), "mutation")]
        self.drive(0, stages, "--shard=1/2", "--out=one")
        self.drive(0, stages, "--shard=2/2", "--out=two")
        self.drive(0, stages, "one", "two", command="merge")
        (merged,) = self.summary()["stages"]
        self.assertEqual(merged["note"], "caught 1 of 2")
        self.assertEqual(merged["survivors"], [{"description": "second", "diff": diff}])
        self.assertRegex(self.read("out/index.html"), r"(?s)second.*<pre>.*\+if \(a &lt;= b\)")

    def test_coverage_has_a_floor(self):
        def figures(lines, branches):
            summary = {
                "lines": {"covered": lines, "count": 100},
                "branches": {"covered": branches, "count": 100},
            }
            files = [
                {"filename": f"/ci/src/tensan/{name}", "summary": summary}
                for name in ("diag/a.cpp", "diag/crash/b.cpp", "ops/c.cpp")
            ]
            floor = {"least_line_percent": 90, "least_branch_percent": 80}
            log = printing(json.dumps({"data": [{"files": files}]}))
            return [stage("coverage", log, kind="coverage", source_root="src/tensan", **floor)]

        self.drive(0, figures(90, 80))
        self.assertEqual(
            self.summary()["stages"][0]["folders"]["diag"]["lines"], {"covered": 180, "total": 200}
        )
        self.assertIn("270 of 300", self.read("out/index.html"))
        for stages in (
            figures(89, 100),
            figures(100, 79),
            [stage("a", printing('{"data":'), kind="coverage")],
        ):
            self.drive(1, stages)
            self.assertEqual(self.findings("kind"), [("low-coverage",)])

    def test_a_finding_is_fixed_only_if_its_stage_ran_again(self):
        def night(status, first, second, *options):
            shutil.copy(self.folder / "out/summary.json", self.folder / "last.json")
            self.drive(
                status, [stage("a", first), stage("b", second)], "--baseline=last.json", *options
            )
            return {f["location"]["function"]: f["status"] for f in self.summary()["findings"]}

        def failing(function):
            return printing(report(function), 66)

        self.drive(1, [stage("a", failing("f")), stage("b", failing("g"))])
        self.assertEqual(night(0, "true", "true", "--only=a"), {"f": "fixed", "g": "unchecked"})
        self.assertEqual(len(json.loads(self.read("out/findings.sarif"))["runs"][0]["results"]), 1)
        self.assertEqual(night(1, failing("f"), failing("g")), {"f": "new", "g": "known"})
