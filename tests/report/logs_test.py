"""Reading logs, in whatever state they are."""

import gzip
import itertools
import json

from harness import ReportTest, asan, ours, outline, race, stack, ubsan
from variants import VARIANTS, prefixed

FILL = ["fill(int*, int) /p/src/a.cpp:10:3", "load() /p/src/b.cpp:20:5", "main /p/m.cpp:9:1"]
COPY = ["copy(int*) /p/src/a.cpp:30:3", *FILL[1:]]
CLEAN = (
    ubsan("/p/src/a.cpp:50:7")
    + asan(*FILL, pid=1)
    + race(["add /p/r.c:5"], ["set /p/r.c:8"])
    + asan(*FILL, pid=2)
    + ours("lost-error", "task 'a' failed", "save /p/s.cpp:4", severity="WARNING")
    + asan(*COPY, pid=3)
)
EXPECTED = [
    ("data-race", 1, 5),
    ("heap-buffer-overflow", 1, 30),
    ("heap-buffer-overflow", 2, 10),
    ("lost-error", 1, 4),
    ("signed-integer-overflow", 1, 50),
]


class LogsTest(ReportTest):
    def test_every_variant_gives_the_clean_groups(self):
        clean = self.groups(CLEAN)
        self.assertEqual(outline(clean), EXPECTED)
        for name, change in VARIANTS.items():
            with self.subTest(name):
                groups = self.groups(change(CLEAN))
                self.assertEqual(outline(groups), EXPECTED)
                for key in ("fingerprint", "location"):
                    self.assertEqual([g[key] for g in groups], [g[key] for g in clean])

    def test_writers_whose_lines_alternate(self):
        for prefix in ("{}: ", "[rank{}]: ", "app-{}  | "):
            logs = [
                prefixed("08:15:{s:02} " + prefix.format(i))(asan(*frames)).splitlines(True)
                for i, frames in enumerate([FILL, COPY])
            ]
            mixed = "".join(itertools.chain(*zip(*logs)))
            self.assertEqual([line for *_, line in outline(self.groups(mixed))], [10, 30])

    def test_many_writers(self):
        log = "".join(prefixed(f"{i}: ")(asan(*FILL, pid=i + 1)) for i in range(300))
        self.assertEqual(outline(self.groups(log)), [("heap-buffer-overflow", 300, 10)])

    def test_a_report_cut_anywhere_joins_its_group(self):
        whole = asan(*FILL)
        ends = range(whole.index("heap-") + 1, len(whole))
        for end in ends:
            self.write(f"logs/{end}", whole[:end])
        groups = self.groups(whole, "logs")
        self.assertEqual(outline(groups), [("heap-buffer-overflow", len(ends) + 1, 10)])
        self.assertNotIn("cut_short", groups[0])

    def test_a_cut_report_may_be_followed_by_another(self):
        whole = asan(*FILL)
        cut = whole[: whole.index("load()") + 2]
        for log in (cut + "\n" + whole, cut + whole.partition("\n")[2]):
            self.assertEqual(outline(self.groups(log)), [("heap-buffer-overflow", 2, 10)])

    def test_progress_before_ubsans_path(self):
        log = "".join(
            ubsan(f"{marks}u.c:3:1") for marks in ("", ".", ".....", "case1...", "50%", "./")
        )
        self.assertEqual(outline(self.groups(log)), [("signed-integer-overflow", 6, 3)])

    def test_a_cut_report_stands_alone_if_it_could_be_either_of_two(self):
        head = "==9==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x1\n"
        groups = self.groups(asan(*FILL) + asan(*COPY) + head)
        self.assertEqual([group.get("cut_short") for group in groups].count(True), 1)

    def test_a_report_without_its_start_is_known_by_its_summary(self):
        tail = asan(*FILL).partition("allocated by")[2]
        self.assertEqual(outline(self.groups(tail)), [("heap-buffer-overflow", 1, 10)])
        self.assertEqual(
            outline(self.groups(tail + asan(*FILL))), [("heap-buffer-overflow", 2, 10)]
        )

    def test_a_report_may_start_in_the_middle_of_a_line(self):
        log = "." * 3_000_000 + asan(*FILL).partition("\n")[2]
        self.assertEqual(outline(self.groups(log)), [("heap-buffer-overflow", 1, 10)])

    def test_other_text_is_no_finding(self):
        log = VARIANTS["chatter"]("a\n" * 7) + (
            'EXPECT_DEATH(f(), "==1==ERROR: AddressSanitizer: heap-use-after-free");\n'
            "==5==WARNING: AddressSanitizer failed to allocate 0x100 bytes\n"
            "main.go:12: runtime error: invalid memory address\n"
            "// CHECK: SUMMARY: AddressSanitizer: heap-buffer-overflow\n"
            "tensan: to replay this run: nothing\n"
            "ERROR: tensan: no such file\n"
            '{"version": 1, "kind": 3, "severity": "error", "stacks": []}\n'
            '{"stacks": ' + "[" * 100_000 + "]" * 100_000 + "}\n" + stack(FILL)
        )
        self.assertEqual(self.groups(log), [])
        self.assertEqual(self.report("log").stdout, b"No findings\n")
        self.assertEqual(self.groups(""), [])

    def test_functions_and_paths_with_blanks(self):
        for function, path in [
            ("ns::f<int, 2>(char const*) const", "/my work/a b.cpp"),
            ("operator/(V const&, V const&)", "/p/v.cpp"),
            ("(anonymous namespace)::g()", "../src/g.cpp"),
            ("h", "h.c"),
        ]:
            (group,) = self.groups(asan(f"{function} {path}:12:4"))
            expected = {"function": function, "file": path, "line": 12, "column": 4}
            self.assertEqual(group["location"], expected)
        (group,) = self.groups(ubsan("/my work/a.c:3:1"))
        self.assertEqual(group["location"]["file"], "/my work/a.c")

    def test_what_follows_a_report_is_kept(self):
        (group,) = self.groups(
            "tensan: the input is svd(a=float32(2, 3))\n"
            + ours("wrong-result", "s[0] is 1\n  not 2", *FILL)
            + "tensan: to replay this run: check svd\nTest unit written to ./crash-1\n"
        )
        self.assertEqual(
            [group[key] for key in ("message", "call", "hint", "replay", "input")],
            [
                "s[0] is 1\n  not 2",
                "svd(a=float32(2, 3))",
                "look closer",
                ["check svd"],
                "./crash-1",
            ],
        )

    def test_standard_input_and_folders(self):
        self.write("logs/a/asan.1", asan(*FILL))
        self.write("logs/asan.2", "\n\n" + asan(*FILL))
        result = self.report("--json", "-", "logs", "-", input=asan(*FILL).encode())
        self.assertEqual(
            [(origin["log"], origin["line"]) for origin in json.loads(result.stdout)["seen_in"]],
            [("logs/a/asan.1", 2), ("logs/asan.2", 4), ("standard input", 2)],
        )
        self.assertIn(b"1 error and 0 warnings in 3 reports", result.stderr)

    def test_bad_input_is_refused_and_nothing_is_lost(self):
        self.write("out", "earlier")
        log = self.write("log", CLEAN)
        self.assert_refused("'absent': No such file", "--json", "out", log, "absent")
        self.assert_refused("compressed", self.write("log.gz", gzip.compress(CLEAN.encode())))
        self.assert_refused("both a log and an output", "--json", "./log", log)
        self.assert_refused("in the folder of logs", "--json", "new", ".")
        self.assert_refused("output twice", "--json", "out", "--html", "./out", log)
        self.assert_refused("no/such", "--json", "out", "--html", "no/such", log)
        self.assert_refused("not a folder", "--source-root", "absent", log)
        self.assert_refused("line 1 is not from", "--baseline", log, log)
        later = '{"version": 2, "kind": "k", "severity": "error", "stacks": []}\n'
        self.assert_refused("version 2", self.write("later", later))
        self.assert_refused("logs is required")
        self.assertEqual((self.read("out"), self.read(log)), ("earlier", CLEAN))

    def test_too_many_different_findings_are_refused(self):
        log = "".join(ubsan(f"a.c:{line}:1") for line in range(1, 30_002))
        self.assert_refused("more than 30000 different findings", self.write("log", log))
