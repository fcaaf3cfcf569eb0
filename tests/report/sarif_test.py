"""SARIF as GitHub's code scanning takes it."""

import json

from harness import ReportTest, asan, ours, race, ubsan

SOURCE = "".join(f"void {name}() {{}}\n" for name in ("fill", "caller", "make", "other", "main"))

# A byte order mark, every kind of line end, characters of each length, and invalid UTF-8.
ODD_TEXT = "\ufeffa b\tc\r\n\u00e9\u20ac\U0001f600\r \n".encode() + b"\xe9\xa0x\xff\xf0\x9f\x98\n"
ODD_TEXT += (b"y" * 120 + b"\n") * 2 + b"end"
# What github/codeql-action computes for its lines.
ODD_HASHES = [
    "d1065726af26e542:1",
    "62d7d7427aa33e08:1",
    "1d2d587127a5f839:1",
    "3f6da254bbdc4e4c:1",
    "cadd4b5b9d92c51c:1",
    "cadd4b5b9d92c51c:2",
]


def place(location):
    physical = location["physicalLocation"]
    return f"{physical['artifactLocation']['uri']}:{physical['region']['startLine']}"


def flows(result):
    return [
        [place(step["location"]) for step in flow["threadFlows"][0]["locations"]]
        for flow in result["codeFlows"]
    ]


def line_hash(result):
    return result["partialFingerprints"]["primaryLocationLineHash"]


class SarifTest(ReportTest):
    def run_of(self, log):
        self.groups(log, "--sarif", "sarif")
        return json.loads(self.read("sarif"))["runs"][0]

    def test_other_stacks_are_linked_locations_and_flows(self):
        self.write("src/a.c", SOURCE)
        first = ["fill /ci/src/a.c:1", "each /opt/x/x.c:9", "caller /ci/src/a.c:2"]
        (result,) = self.run_of(race(first, ["other /ci/src/a.c:4"]))["results"]
        self.assertEqual(flows(result), [["src/a.c:2", "src/a.c:1"], ["src/a.c:4"]])
        (related,) = result["relatedLocations"]
        self.assertEqual(place(related), "src/a.c:4")
        self.assertRegex(result["message"]["text"], rf"\[Previous read.*\]\({related['id']}\)")
        self.assertEqual(len(result["stacks"][0]["frames"]), 3)

    def test_a_fault_outside_the_repository_points_at_its_caller(self):
        self.write("src/a.c", SOURCE)
        self.write("out/CMakeCache.txt", "")
        self.write("out/made/b.c", SOURCE)
        for top in ("/opt/x/x.c:9", "../sysdeps/x.c:9", "absent.c:9", "/ci/out/made/b.c:1"):
            with self.subTest(top):
                (result,) = self.run_of(asan(f"fill {top}", "caller /ci/src/a.c:2"))["results"]
                self.assertEqual(place(result["locations"][0]), "src/a.c:2")
                self.assertEqual(flows(result), [["src/a.c:2"]])

    def test_line_hashes_are_those_of_the_upload_action(self):
        self.write("odd.c", ODD_TEXT)
        results = self.run_of("".join(ubsan(f"odd.c:{n}:1") for n in range(1, 7)))["results"]
        results.sort(key=lambda result: place(result["locations"][0]))
        self.assertEqual([line_hash(result) for result in results], ODD_HASHES)

    def test_a_line_hash_outlasts_an_edit_above(self):
        hashes = []
        for added in (0, 30):
            self.write("a.c", "// more\n" * added + SOURCE)
            hashes += map(line_hash, self.run_of(asan(f"caller a.c:{2 + added}"))["results"])
        self.assertEqual(hashes, hashes[:1] * 2)

    def test_no_two_faults_become_one_alert(self):
        self.write("a.c", SOURCE)
        log = asan("fill a.c:1", "caller a.c:2") + asan("fill a.c:1", "other a.c:4")
        results = self.run_of(log + ours("hang", "stuck") + ours("hang", "still"))["results"]
        self.assertEqual(len({line_hash(result) for result in results}), 4)

    def test_equal_stacks_are_written_once(self):
        (group,) = self.groups(asan("f /p/a.c:1"))
        group["stacks"] = group["stacks"][:1] * 2
        self.assertEqual(len(self.run_of(json.dumps(group))["results"][0]["stacks"]), 1)

    def test_every_rule_has_help(self):
        log = ours("blas-overlap", "x") + asan("f a.c:1") + asan("f a.c:1", kind="novel")
        rules = {rule["id"]: rule for rule in self.run_of(log)["tool"]["driver"]["rules"]}
        for kind, meaning, cure in [
            ("blas-overlap", "overlaps", "Copy the input"),
            ("heap-buffer-overflow", "outside a block", "Compare the index"),
            ("novel", "reported a fault", "Read the message"),
        ]:
            self.assertIn(meaning, rules[kind]["fullDescription"]["text"])
            self.assertIn(cure, rules[kind]["help"]["text"])

    def test_past_the_limit_errors_are_kept_and_the_rest_is_counted(self):
        error = asan("f /p/a.c:1")
        self.groups(error)  # New warnings are listed before this known error.
        log = "".join(
            ours("lost-error", "lost", f"f{n} /p/a.c:1", severity="WARNING") for n in range(5002)
        )
        result = self.report(
            "--baseline", "groups.json", "--sarif", "sarif", self.write("log", log + error)
        )
        (run,) = json.loads(self.read("sarif"))["runs"]
        self.assertEqual((len(run["results"]), run["results"][0]["level"]), (5000, "error"))
        (note,) = run["invocations"][0]["toolExecutionNotifications"]
        self.assertIn("leaves out 3 of 5003", note["message"]["text"])
        self.assertIn(note["message"]["text"], result.stderr.decode())
