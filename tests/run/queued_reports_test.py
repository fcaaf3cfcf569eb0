"""Reports that are made at once are shown whole, and one that is cut short is shown too."""

from harness import SCALE, RunTest

CRASH = "int main(void) { return *(volatile int *)0; }"


class QueuedReports(RunTest):
    def report(self, script, symbolizer, timeout_ms):
        """Returns the first and last lines of the reports, each as its first two letters."""
        fake = self.folder / "symbolizer"
        fake.write_text(f"#!/bin/sh\n{symbolizer}\nexit 1\n")
        fake.chmod(0o755)
        options = f"symbolizer={fake}:report_timeout_ms={timeout_ms}"
        result = self.check("sh", "-c", script, env={"TENSAN_OPTIONS": options})
        lines = result.stderr.splitlines()
        return [line[:2] for line in lines if line.startswith(("==", "SUMMARY"))]

    def assert_do_not_mix(self, program):
        # Copies, since the same report from another process would be left out.
        script = f"for i in a b c d e f g h; do cp {program} $i; ./$i 1 & done; wait"
        symbolizer = "mkdir slept.$PPID && sleep 0.4"
        self.assertEqual(self.report(script, symbolizer, 2000), ["==", "SU"] * 8)

    def test_findings_do_not_mix(self):
        self.assert_do_not_mix(self.build("scale", SCALE, "-lblas"))

    def test_crashes_do_not_mix(self):
        self.assert_do_not_mix(self.build("crash", CRASH))

    def test_a_process_that_stops_in_its_report_holds_up_no_other(self):
        self.build("scale", SCALE, "-lblas")
        script = """mkfifo stopped; ./scale 1 & read line <stopped
            TENSAN_OPTIONS=symbolizer=none:report_timeout_ms=200 ./scale 1; kill -KILL $!"""
        symbolizer = "kill -STOP $PPID; echo >stopped"
        self.assertEqual(self.report(script, symbolizer, 60000), ["==", "SU", "=="])
