"""What tensan 0.1.0 stored still matches. It wrote the JSON in stored/ from the logs there."""

import json
import pathlib
import re

from harness import ReportTest

STORED = pathlib.Path(__file__).with_name("stored").resolve()
SOURCES = STORED.parents[2] / "src/tensan"
LOG = (STORED / "faults.log").read_text()
GROUPS = [json.loads(line) for line in (STORED / "groups.json").read_text().splitlines()]


def as_today(match):
    """Where a source file of 0.1.0 is now."""
    folder = SOURCES / {"preload": "checker"}.get(match[1], match[1])
    (path,) = folder.rglob(match[2])
    return f"src/tensan/{path.relative_to(SOURCES)}"


class StoredTest(ReportTest):
    def test_fingerprints_survive_the_moves_of_our_own_files(self):
        released = (STORED / "own_frames.log").read_text()
        moved = re.sub(r"src/tensan/(\w+)/(?:\w+/)*([\w.]+)", as_today, released)
        self.assertNotEqual(moved, released)
        stored = map(json.loads, (STORED / "own_frames.json").read_text().splitlines())
        expected = {group["fingerprint"]: group["location"]["line"] for group in stored}
        self.assertEqual(len(expected), 5)
        for log in (released, moved):
            found = {group["fingerprint"]: group["location"]["line"] for group in self.groups(log)}
            self.assertEqual(found, expected)

    def test_each_fault_has_its_fingerprint(self):
        now = {g["fingerprint"]: (g["kind"], g["message"]) for g in self.groups(LOG)}
        for old in GROUPS:
            self.assertEqual(now.get(old["fingerprint"]), (old["kind"], old["message"]))

    def test_only_the_faults_that_were_hidden_are_new(self):
        for baseline in ("groups.json", "summary.json"):
            groups = self.groups(LOG, "--baseline", STORED / baseline)
            self.assertCountEqual(
                [group["fingerprint"] for group in groups if group["status"] == "known"],
                [old["fingerprint"] for old in GROUPS],
            )
            self.assertCountEqual(
                [(g["status"], g["operator"]) for g in groups if g["status"] != "known"],
                [("new", "result_two"), ("new", "overrun_two")],
            )

    def test_another_operator_does_not_hide_behind_a_stored_fingerprint(self):
        log = LOG.replace("result_one", "result_three")
        groups = self.groups(log, "--baseline", STORED / "groups.json")
        self.assertCountEqual(
            [(g["status"], g["operator"]) for g in groups if g["kind"] == "wrong-result"],
            [("fixed", "result_one"), ("new", "result_two"), ("new", "result_three")],
        )
