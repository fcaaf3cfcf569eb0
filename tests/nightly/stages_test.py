"""Stages that fail, hang, are left out or are interrupted."""

import signal
import time
import xml.etree.ElementTree as xml

from harness import NightlyTest, is_running, printing, setup_for, stage

# It ignores SIGTERM, and leaves its process group.
STUBBORN = "setsid bash -c 'trap \"\" TERM; echo $$ >pid.new; mv pid.new pid; exec sleep 600' &"
AGAIN = "one-stage --out build/replay --only"
STARTED = "until [[ -e pid ]]; do sleep 0.01; done"


class StagesTest(NightlyTest):
    def test_a_passing_run(self):
        self.revision = "<b>1"
        self.drive(0, [stage("a", "echo hello")])
        self.assertEqual(
            (self.summary()["result"], self.read("out/logs/a.log")), ("passed", "hello\n")
        )
        self.assertIn("nightly: passed</h1>", self.read("out/index.html"))
        self.assertIn("Revision &lt;b&gt;1", self.read("out/index.html"))

    def test_a_failed_or_hung_stage_stops_only_what_needs_it(self):
        self.drive(
            1,
            [
                stage("build", printing("one\na.c:3:1: error: <no>\nmore\n", 1), kind="build"),
                stage("tests", "true", kind="tests", needs="build"),
                stage("stuck", "sleep 600", seconds=0.05),
                stage("killed", "kill -KILL $$"),
                stage("last", "true"),
            ],
        )
        self.assertEqual(
            self.outcomes(),
            {
                "build": "failed",
                "tests": "blocked",
                "stuck": "hung",
                "killed": "failed",
                "last": "passed",
            },
        )
        self.assertEqual(
            self.findings("kind", "replay", "message"),
            [
                ("failed-stage", [f"{AGAIN} build"], "a.c:3:1: error: <no>\nmore"),
                ("failed-stage", [f"{AGAIN} killed"], ""),
                ("hung-stage", [f"{AGAIN} stuck"], ""),
            ],
        )
        self.assertEqual(self.summary()["stages"][1]["result"], "skipped")
        self.assertIn("skipped: blocked", self.read("out/index.html"))
        self.assertEqual(xml.fromstring(self.read("out/junit.xml"))[0].get("skipped"), "1")

    def test_nothing_outlives_its_stage(self):
        self.drive(0, [stage("a", f"{STUBBORN} {STARTED}"), stage("b", "[[ ! -e /proc/$(<pid) ]]")])

    def test_an_interrupted_run_leaves_a_report(self):
        stages = [stage("a", "true"), stage("b", f"{STUBBORN} wait"), stage("c", "true")]
        for number in (signal.SIGINT, signal.SIGTERM):
            (self.folder / "pid").unlink(missing_ok=True)
            with self.start(stages) as process:
                while not (self.folder / "pid").exists() and process.poll() is None:
                    time.sleep(0.01)
                # The report is already on disk, in case the driver is killed.
                self.assertEqual(list(self.outcomes().values()), ["passed"] + ["not reached"] * 2)
                process.send_signal(number)
                process.stdout.read()
            self.assertEqual(process.returncode, 128 + number)
            self.assertEqual(list(self.outcomes().values()), ["passed"] + ["interrupted"] * 2)
            self.assertIn("nightly: incomplete</h1>", self.read("out/index.html"))
            self.assertFalse(is_running(self.read("pid")))

    def test_a_spent_budget_is_no_pass(self):
        self.drive(3, [stage("a", "sleep 600"), stage("b", "true")], "--budget=0.005")
        self.assertEqual(list(self.outcomes().values()), ["out of time"] * 2)
        self.assertEqual(self.summary()["result"], "incomplete")

    def test_fuzzers_share_what_a_budget_leaves(self):
        stages = [stage(name, "echo $FUZZ_SECONDS", kind="fuzz", seconds=1000) for name in "ab"]
        self.drive(0, [*stages, stage("c", "true", seconds=38000)], "--budget=1000")
        self.assertAlmostEqual(int(self.read("out/logs/a.log")), 9000, delta=300)
        self.drive(0, stages, "--fuzz-seconds=7", "--budget=1000")
        self.assertEqual(self.read("out/logs/b.log"), "7\n")

    def test_selecting_stages(self):
        stages = [
            stage("x-build", "true", kind="build"),
            stage("x-tests", "true", needs="x-build"),
            stage("y-tests", "false"),
        ]
        self.assertEqual(self.drive(0, stages, "--only=x-t*", command="list"), "x-build\nx-tests\n")
        self.assertEqual(self.drive(0, stages, "--skip=x-build", command="list"), "y-tests\n")
        self.drive(0, stages, "--only=*-tests", "--skip=y-*")
        self.assertEqual(list(self.outcomes().values()), ["passed", "passed", "not selected"])

    def test_the_page_folds_what_was_not_selected(self):
        stages = [stage(f"left-{kind}", "false", kind) for kind in ("tests", "fuzz", "coverage")]
        self.drive(0, [stage("chosen", "true"), *stages], "--only=chosen")
        page = self.read("out/index.html")
        (line,) = (line for line in page.splitlines() if "left-" in line or "not selected" in line)
        self.assertRegex(line, "3 stages not selected.*left-tests.*left-fuzz.*left-coverage")
        self.assertIn(">chosen<", page)

    def test_bad_usage(self):
        good = [stage("tests", "true")]
        for stages, option, message in [
            (good, "--only=test", "did you mean 'tests'"),
            (good, "--skip=*", "no stage is left"),
            (good, "--shard=3/2", "--shard takes I/N"),
            (good, "--budget=soon", "--budget takes a number"),
            (good, "--baseline=absent", "cannot read the baseline"),
            (good, "--out=plan/out", "cannot create"),
            (good, "--quickly", "unknown option"),
            (good, "--out=", "--out takes a value"),
            (good, "--quick=no", "--quick takes no value"),
            (good, "--budget", "--budget"),
            (good, "folder", "unknown argument 'folder'"),
            (good + [setup_for("test", "true")], "--only=*", "plan:11: unknown stage"),
            (good + [setup_for("tests", "")], "--only=*", "command must be a string that is not"),
            (good * 2, "--only=*", "plan:11: two stages are named"),
            ([stage("a", "true", needs="b")], "--only=*", "unknown earlier stage"),
            ([stage("a", "true", kind="other")], "--only=*", "unknown kind"),
            ([stage("a", "")], "--only=*", "plan:6: command must be"),
        ]:
            self.assertIn(message, self.drive(2, stages, option))
